//! The type of each state field, so that a filter, a spreadsheet and an SQL table all read a value
//! the same way.
//!
//! A family declares its types beside its list of fields. A type says what a field normally holds.
//! The vendor can send anything, so a reader must still expect a value that does not fit.

use serde_json::Value;

use crate::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldType {
    /// Words, and codes such as the postcode `01067`.
    Text,
    /// An id. It is stored as text, and ordered as a number where it is one.
    Id,
    Integer,
    Number,
    Flag,
    /// An instant, as in `2026-03-02T09:14:07Z`.
    Time,
    /// A day, as in `2026-03-02`.
    Date,
    /// A list, an object, or a value whose shape the vendor does not document.
    Json,
}

/// The fields of each type. A field that is not named is [`FieldType::Text`].
pub(crate) type FieldTypes = &'static [(FieldType, &'static [&'static str])];

impl Kind {
    /// The type of one of [`Self::fields`], or `None` for any other name.
    pub fn field_type(self, name: &str) -> Option<FieldType> {
        let mut declared = self.spec().types.iter();
        match declared.find(|(_, names)| names.contains(&name)) {
            Some((field_type, _)) => Some(*field_type),
            None => self.fields().contains(&name).then_some(FieldType::Text),
        }
    }
}

/// Whether a value only says that there was nothing to measure, as the vendor's average of 0 stars
/// does. Whatever shows or compares the field treats it as having no value.
pub fn is_placeholder(field: &str, value: &Value) -> bool {
    let means_none = |kind: &Kind| kind.spec().zero_means_none.contains(&field);
    value.as_f64() == Some(0.0) && Kind::ALL.iter().any(means_none)
}
