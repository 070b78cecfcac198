//! Expressions over intrinsics, as rules and rows hold them. `pattern` reads them from text.

use super::types::Type;

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    /// An index into the rule's variables.
    Variable(usize),
    Literal(Type, u128),
    Apply(Application),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Application {
    /// An index into the intrinsics.
    pub id: usize,
    /// What `any` stands for.
    pub any: Option<Type>,
    /// Empty if they are left out.
    pub immediates: Vec<Pattern>,
    pub operands: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub is_constant: bool,
}

impl Variable {
    /// One that stands for any value of its type.
    pub fn new(name: &str, ty: Type) -> Variable {
        Variable { name: name.to_owned(), ty, is_constant: false }
    }
}
