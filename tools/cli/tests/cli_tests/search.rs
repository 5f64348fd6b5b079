//! Looks for a text in every byte of a directory.

use std::fs;
use std::path::{Path, PathBuf};

use flate2::{Decompress, FlushDecompress};

use crate::support::{Sandbox, checkout};

/// The first byte of an item in a packed table.
const PACKED: u8 = 1;

fn has(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

pub(crate) fn files_under(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let under = |path: PathBuf| {
        if path.is_dir() {
            files_under(&path)
        } else {
            vec![path]
        }
    };
    entries.flat_map(|entry| under(entry.path())).collect()
}

/// All that inflates from any place at which a packed item could start, in use or not. Without the
/// item's key some of it is garbled, but a text that is not in the dictionary comes out whole.
fn inflated(bytes: &[u8]) -> Vec<u8> {
    let mut dictionary =
        fs::read(checkout().join("tools/local/src/dynamodb/dictionary.txt")).unwrap();
    dictionary.extend([b' '; 200]);
    let (mut inflater, mut all, mut item) = (Decompress::new(false), Vec::new(), vec![0; 8192]);
    for start in 1..bytes.len() {
        // An item is one last block of deflate's, with fixed or dynamic codes.
        if bytes[start - 1] == PACKED && matches!(bytes[start] & 0b111, 0b011 | 0b101) {
            inflater.reset(false);
            inflater.set_dictionary(&dictionary).unwrap();
            let _ = inflater.decompress(&bytes[start..], &mut item, FlushDecompress::None);
            all.extend(&item[..inflater.total_out() as usize]);
        }
    }
    all
}

impl Sandbox {
    /// The files under `folder` that hold any of these texts, as they are or packed.
    pub(crate) fn files_holding(&self, folder: &str, texts: &[impl AsRef<str>]) -> Vec<String> {
        let mut holding = Vec::new();
        for file in files_under(&self.path(folder)) {
            let mut bytes = fs::read(&file).unwrap_or_default();
            let name = file
                .strip_prefix(self.path(folder))
                .unwrap()
                .display()
                .to_string();
            if name.contains("tables.sqlite") && !texts.is_empty() {
                bytes.extend(inflated(&bytes));
            }
            if texts.iter().any(|text| has(&bytes, text.as_ref())) {
                holding.push(name);
            }
        }
        holding.sort();
        holding
    }
}
