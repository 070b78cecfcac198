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
    /// Under `Numbers`, hands an f64 to something that is declared with the type.
    pub from_f64: Form,
}

/// How `dec` is spelled. It is not among `NUMBERS`, since no float widens to it.
pub struct Decimals {
    pub alias: &'static str,
    pub suffix: &'static str,
    pub conversion: &'static BuiltIn,
}

/// The function that converts any number to `ty`.
pub fn conversion_to(ty: Type) -> Option<&'static BuiltIn> {
    if ty == Type::Dec { Some(DECIMALS.conversion) } else { Some(NUMBERS[rank(ty)?].conversion) }
}

fn aliased(name: &str) -> Option<Type> {
    let mut aliases =
        NUMBERS.iter().map(|number| (number.alias, number.ty)).chain([(DECIMALS.alias, Type::Dec)]);
    aliases.find_map(|(alias, ty)| (alias == name).then_some(ty))
}

/// The position of `ty` in `NUMBERS`.
#[inline]
pub fn rank(ty: Type) -> Option<usize> {
    NUMBERS.iter().position(|number| number.ty == ty)
}

/// The type with this name or alias.
pub fn type_named(name: &str) -> Option<Type> {
    Type::from_name(name).or_else(|| aliased(name))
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
    Among,
    Fallback,
}

/// What the front end knows about a function beyond its forms.
#[derive(Clone, Copy, PartialEq)]
pub enum FunctionRole {
    Plain,
    Sum,
    Count,
    Any,
    All,
    Has,
    Length,
    Date,
}

impl FunctionRole {
    pub fn goes_over_list(self) -> bool {
        matches!(self, FunctionRole::Sum | FunctionRole::Count | FunctionRole::Any | FunctionRole::All)
    }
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
    /// The infix operator with this symbol, for the constructs that are defined in terms of one.
    pub fn infix(symbol: &str) -> &'static Operator {
        let mut infix = OPERATORS.iter().filter(|operator| operator.fixity != Fixity::Prefix);
        infix.find(|operator| operator.symbol == symbol).expect("the table has this operator")
    }

    /// How many operands it takes.
    pub fn arity(&self) -> usize {
        if self.fixity == Fixity::Prefix { 1 } else { 2 }
    }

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
    pub role: FunctionRole,
    /// Whether it takes further arguments by being applied again.
    pub repeats: bool,
    /// As for an operator.
    pub integers: Option<Bounds>,
    pub forms: &'static [Form],
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<&'static BuiltIn> {
        BUILT_INS.iter().find(|function| function.name == name).or_else(|| conversion_to(aliased(name)?))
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
    /// What it needs besides the module of its operator or function.
    pub module: Option<LanguageModule>,
    /// Whether the steps start with the arguments on the stack, and not in locals.
    pub in_place: bool,
    pub steps: &'static [Step],
}

impl Form {
    /// How often it is applied to take `count` arguments, as `min` takes further ones.
    pub fn times(&self, count: usize) -> u32 {
        (count + 1 - self.params.len()) as u32
    }

    /// The type of each argument: its parameters, and then the last of them without end.
    pub fn argument_types(&self) -> impl Iterator<Item = Type> + Clone {
        self.params.iter().chain(self.params.last().into_iter().cycle()).copied()
    }
}

/// What must hold of a form's arguments.
pub struct Guard {
    pub test: &'static [Step],
    pub trap: TrapKind,
}

/// One instruction of a form's stack code.
pub enum Step {
    Param(usize),
    Push(Constant),
    Apply(Intrinsic),
}
