//! The keywords, numbers, operators and built-in functions of `tables/wist.toml`.

use crate::catalog::{Constant, Intrinsic, TrapKind, Type};
use crate::dialect::LanguageModule;

include!(concat!(env!("OUT_DIR"), "/wist.rs"));

impl Keyword {
    pub fn module(self) -> LanguageModule {
        KEYWORD_MODULES[self as usize]
    }
}

/// A type of numbers. `NUMBERS` has them in widening order.
pub struct Number {
    pub ty: Type,
    pub alias: &'static str,
    pub suffix: Option<&'static str>,
    /// Has a form from every type of number.
    pub conversion: &'static BuiltIn,
    pub from_f64: Form,
}

/// The position of `ty` in `NUMBERS`.
#[inline]
pub fn rank(ty: Type) -> Option<usize> {
    NUMBERS.iter().position(|number| number.ty == ty)
}

/// The type with this name, or this other name.
pub fn type_named(name: &str) -> Option<Type> {
    Type::from_name(name)
        .or_else(|| NUMBERS.iter().find(|number| number.alias == name).map(|number| number.ty))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fixity {
    Prefix,
    Left,
    Right,
    /// Between operands, and cannot be chained.
    Single,
    /// After a name, to which it assigns its result.
    Assign,
}

/// What the front end knows about an operator beyond its forms.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    And,
    Or,
    Negate,
    Divide,
    Remainder,
}

/// How the bounds of a result follow from those of integer operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Bounds {
    Sum,
    Difference,
    Product,
    Remainder,
    Power,
    Negative,
    Magnitude,
    Least,
    Greatest,
    Between,
    Rounded,
}

pub struct Operator {
    pub symbol: &'static str,
    pub module: LanguageModule,
    pub fixity: Fixity,
    pub precedence: u8,
    pub role: Role,
    /// `None` if integers give a float or a bool.
    pub integers: Option<Bounds>,
    pub forms: &'static [Form],
}

impl Operator {
    /// The operator that this spelling means before an operand.
    pub fn as_prefix(&self) -> Option<&'static Operator> {
        OPERATORS.iter().find(|other| other.fixity == Fixity::Prefix && other.symbol == self.symbol)
    }

    /// The value of the left operand that decides the result alone.
    pub fn shortcut(&self) -> Option<bool> {
        match self.role {
            Role::And => Some(false),
            Role::Or => Some(true),
            _ => None,
        }
    }
}

pub struct BuiltIn {
    pub name: &'static str,
    pub module: LanguageModule,
    /// Whether it takes further arguments by being applied again.
    pub repeats: bool,
    /// As for an operator.
    pub integers: Option<Bounds>,
    pub forms: &'static [Form],
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<&'static BuiltIn> {
        let conversion =
            || NUMBERS.iter().find(|number| number.alias == name).map(|number| number.conversion);
        BUILT_INS.iter().find(|function| function.name == name).or_else(conversion)
    }

    /// The form that takes one `ty`, for the functions that the table's checks promise it of.
    pub fn form_of(&self, ty: Type) -> &'static Form {
        self.forms.iter().find(|form| form.params == [ty]).expect("the table is checked for this form")
    }
}

/// What an operator or function does for one list of types.
pub struct Form {
    pub params: &'static [Type],
    pub result: Type,
    /// Whether it is taken only to keep digits that the ordinary forms would lose.
    pub is_exact: bool,
    pub guard: Option<Guard>,
    /// Whether the steps start with the arguments on the stack, and not in locals.
    pub in_place: bool,
    pub steps: &'static [Step],
}

/// What must hold of a form's arguments.
pub struct Guard {
    pub test: &'static [Step],
    pub trap: TrapKind,
}

pub enum Step {
    Param(usize),
    Push(Constant),
    Apply(Intrinsic),
}
