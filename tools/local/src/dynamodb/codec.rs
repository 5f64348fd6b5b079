//! The SQL functions through which a packed table's items are written and read.
//!
//! An item is too short to compress well alone. So it is deflated against a dictionary of what
//! items usually say, followed by its own sort key, which most items repeat.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail, ensure};
use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use serde_json::value::RawValue;

/// Stored items cannot be read without it, so it never changes. A better one needs a new `VERSION`.
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");
/// The first byte of a packed item.
const VERSION: u8 = 1;

/// Adds `pack(json, sk)`, `unpack(packed, sk)` and `project(json, names)`.
pub(super) fn register(connection: &Connection) -> rusqlite::Result<()> {
    let deflater = RefCell::new(Compress::new(Compression::default(), false));
    add(connection, "pack", move |json, sort_key| {
        pack(&mut deflater.borrow_mut(), json, sort_key)
    })?;
    let inflater = RefCell::new(Decompress::new(false));
    add(connection, "unpack", move |packed, sort_key| {
        unpack(&mut inflater.borrow_mut(), packed, sort_key)
    })?;
    add(connection, "project", project)
}

/// The function gives NULL if its first argument is NULL.
fn add<T: rusqlite::ToSql>(
    connection: &Connection,
    name: &str,
    function: impl Fn(&[u8], &[u8]) -> Result<T> + Send + 'static,
) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    let call = move |context: &Context<'_>| -> Result<Option<T>> {
        match context.get_raw(0).as_bytes_or_null()? {
            Some(first) => function(first, context.get_raw(1).as_bytes()?).map(Some),
            None => Ok(None),
        }
    };
    connection.create_scalar_function(name, 2, flags, move |context| {
        call(context).map_err(|error| rusqlite::Error::UserFunctionError(error.into()))
    })
}

fn pack(deflater: &mut Compress, json: &[u8], sort_key: &[u8]) -> Result<Vec<u8>> {
    deflater.reset();
    deflater.set_dictionary(&[DICTIONARY, sort_key].concat())?;
    // Deflate adds less than this to what it cannot shorten.
    let mut packed = Vec::with_capacity(json.len() + json.len() / 8 + 64);
    packed.push(VERSION);
    let status = deflater.compress_vec(json, &mut packed, FlushCompress::Finish)?;
    ensure!(status == Status::StreamEnd, "an item could not be packed");
    Ok(packed)
}

fn unpack(inflater: &mut Decompress, packed: &[u8], sort_key: &[u8]) -> Result<String> {
    if packed.first() > Some(&VERSION) {
        bail!("an item was packed by a newer listings-mirror: upgrade this one");
    }
    inflate(inflater, packed.get(1..).unwrap_or_default(), sort_key).context(
        "an item in the database file is damaged: run `listings-mirror restore` with a backup",
    )
}

fn inflate(inflater: &mut Decompress, deflated: &[u8], sort_key: &[u8]) -> Result<String> {
    inflater.reset(false);
    inflater.set_dictionary(&[DICTIONARY, sort_key].concat())?;
    let mut json = Vec::new();
    loop {
        json.reserve(deflated.len() * 8 + 512);
        let rest = &deflated[inflater.total_in() as usize..];
        if inflater.decompress_vec(rest, &mut json, FlushDecompress::None)? == Status::StreamEnd {
            return Ok(String::from_utf8(json)?);
        }
        ensure!(json.len() == json.capacity(), "it is cut short");
    }
}

/// The item with only the attributes that `names`, a JSON array, lists.
fn project(json: &[u8], names: &[u8]) -> Result<String> {
    let names: Vec<String> = serde_json::from_slice(names)?;
    let mut item: BTreeMap<String, &RawValue> = serde_json::from_slice(json)?;
    item.retain(|name, _| names.contains(name));
    Ok(serde_json::to_string(&item)?)
}
