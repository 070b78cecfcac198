//! The inputs of a rule on JSON.

use super::{DataError, import};
use crate::front::wist::data::Cell;
use crate::front::wist::{HostInput, ValueType};
use crate::runtime::Value;

/// The members of a JSON object that rules may read, and their types.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub(super) members: Vec<Input>,
}

#[derive(Clone, Debug)]
pub(super) struct Input {
    pub name: String,
    pub cell: Cell,
    /// Its value, if that does not come from the object.
    pub constant: Option<Value>,
}

impl Schema {
    /// One with these members. [`ValueType::record`], [`ValueType::list`] and [`ValueType::optional`] make their types.
    pub fn new<Name: Into<String>>(members: impl IntoIterator<Item = (Name, ValueType)>) -> Schema {
        Schema::of_cells(members.into_iter().map(|(name, ty)| (name.into(), Cell::of_type(ty))))
    }

    pub(super) fn of_cells(cells: impl IntoIterator<Item = (String, Cell)>) -> Schema {
        Schema {
            members: cells.into_iter().map(|(name, cell)| Input { name, cell, constant: None }).collect(),
        }
    }

    /// Reads a JSON Schema of an object. Each number is a decimal, and a member that is not `required` may be missing.
    pub fn from_json_schema(schema: &serde_json::Value) -> Result<Schema, DataError> {
        import::members(schema).map(Schema::of_cells)
    }

    /// The same, with an input that has this value in every run. It takes the place of any member of its name.
    pub fn with_constant(mut self, name: &str, value: impl Into<Value>) -> Schema {
        let value = match value.into() {
            // It may be a `str`, which the loader needs as text: its bits are those of a null pointer.
            Value::Other(constant) => Value::from(constant),
            value => value,
        };
        self.members.retain(|member| member.name != name);
        let cell = Cell::of_type(value.ty().into());
        self.members.push(Input { name: name.to_owned(), cell, constant: Some(value) });
        self
    }

    /// Its members as inputs, for [`Engine::validate`](crate::Engine::validate) and its like.
    pub fn inputs(&self) -> Vec<HostInput> {
        self.members.iter().map(|member| HostInput::new(&member.name, member.cell.value_type())).collect()
    }
}
