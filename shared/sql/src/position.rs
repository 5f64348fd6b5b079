//! How far one account's tables have got, and how that is written in `mirror_cursor`.

use mirror_model::Kind;
use mirror_pipeline::feed::{Cursor, MirrorId};

use crate::schema::field_count;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Position {
    /// The tables have every change up to here, or will have once the copy is complete.
    pub(crate) cursor: Cursor,
    /// Where the copy goes on from, until it is complete.
    pub(crate) copying: Option<CopyPlace>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CopyPlace {
    pub(crate) kind: Kind,
    /// The last id that has been copied. It is empty at the start of a kind.
    pub(crate) after: String,
}

impl CopyPlace {
    pub(crate) fn first() -> Self {
        Self::start_of(Kind::ALL[0])
    }

    /// The place after a page that ended at the id `last`, or else at the end of the kind.
    pub(crate) fn next(&self, last: Option<String>) -> Option<Self> {
        let kind = self.kind;
        match last {
            Some(after) => Some(Self { kind, after }),
            None => (Kind::ALL.get(kind as usize + 1).copied()).map(Self::start_of),
        }
    }

    fn start_of(kind: Kind) -> Self {
        let after = String::new();
        Self { kind, after }
    }
}

/// A position as the database has it. Users can edit it there, so it need not make sense.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Saved {
    pub(crate) cursor: String,
    /// `KIND/ID`, or empty for NULL.
    pub(crate) copying: String,
    /// How many fields were known to the version that made the copy.
    pub(crate) field_count: usize,
    /// The mirror that the rows are from. An earlier release wrote none.
    pub(crate) mirror_id: Option<MirrorId>,
}

impl Saved {
    pub(crate) fn of(position: &Position, mirror_id: MirrorId) -> Self {
        let copying = position.copying.as_ref();
        let copying = copying.map(|place| format!("{}/{}", place.kind, place.after));
        Self {
            cursor: position.cursor.to_string(),
            copying: copying.unwrap_or_default(),
            field_count: field_count(),
            mirror_id: Some(mirror_id),
        }
    }

    /// Empty for NULL.
    pub(crate) fn id_as_text(&self) -> String {
        let id = self.mirror_id.as_ref();
        id.map(MirrorId::to_string).unwrap_or_default()
    }

    pub(crate) fn position(&self) -> Option<Position> {
        let mut copying = None;
        if !self.copying.is_empty() {
            let (kind, after) = self.copying.split_once('/')?;
            let (kind, after) = (kind.parse().ok()?, after.to_owned());
            copying = Some(CopyPlace { kind, after });
        }
        let cursor = self.cursor.parse().ok()?;
        Some(Position { cursor, copying })
    }
}
