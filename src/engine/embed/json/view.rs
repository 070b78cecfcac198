//! One way to look at JSON, whether serde_json holds it or a [`Document`](super::document::Document).

use super::DataError;
use crate::catalog::decimal;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content<'a> {
    Null,
    Bool(bool),
    /// The bits of a decimal, if one holds it.
    Number(Option<u128>),
    Text(&'a str),
    List,
    Object,
}

impl Content<'_> {
    /// What a message calls it.
    pub fn described(self) -> &'static str {
        match self {
            Content::Null => "null",
            Content::Bool(_) => "a bool",
            Content::Number(_) => "a number",
            Content::Text(_) => "a string",
            Content::List => "a list",
            Content::Object => "an object",
        }
    }
}

pub(super) trait Json<'a>: Copy {
    fn content(self) -> Content<'a>;
    /// The nearest float, if it is a number.
    fn float(self) -> Option<f64>;
    fn member(self, name: &str) -> Option<Self>;
    fn names(self) -> impl Iterator<Item = &'a str>;
    fn elements(self) -> impl ExactSizeIterator<Item = Self>;
    /// An error at its position.
    fn error(self, message: String) -> DataError;
}

impl<'a> Json<'a> for &'a serde_json::Value {
    fn content(self) -> Content<'a> {
        match self {
            serde_json::Value::Null => Content::Null,
            serde_json::Value::Bool(value) => Content::Bool(*value),
            serde_json::Value::Number(number) => Content::Number(match number.as_i64() {
                Some(whole) => Some(decimal::bits(whole.into())),
                None => decimal::parse(&number.to_string()),
            }),
            serde_json::Value::String(text) => Content::Text(text),
            serde_json::Value::Array(_) => Content::List,
            serde_json::Value::Object(_) => Content::Object,
        }
    }

    fn float(self) -> Option<f64> {
        self.as_f64()
    }

    fn member(self, name: &str) -> Option<Self> {
        self.get(name)
    }

    fn names(self) -> impl Iterator<Item = &'a str> {
        self.as_object().into_iter().flat_map(|members| members.keys().map(String::as_str))
    }

    fn elements(self) -> impl ExactSizeIterator<Item = Self> {
        self.as_array().map_or(&[][..], Vec::as_slice).iter()
    }

    fn error(self, message: String) -> DataError {
        DataError { message, position: None }
    }
}
