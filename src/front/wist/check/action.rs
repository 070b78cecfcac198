//! What the checker decides for each node, and lowering carries out.

use crate::catalog::{Constant, Type};
use crate::front::wist::data::{Accessor, ListType};
use crate::front::wist::rows::{Form, FunctionRole};

#[derive(Clone, Copy, Default)]
pub struct Action {
    pub meaning: Meaning,
    pub after: After,
}

/// What a node does, beyond what its syntax says.
#[derive(Clone, Copy, Default)]
pub enum Meaning {
    #[default]
    Plain,
    Constant(Constant),
    Local(u32),
    Input(u32),
    /// Applies the form this many times.
    Form(&'static Form, u32),
    /// Applies the form to integers that are held as floats, among which there is no -0.
    IntegerForm(&'static Form),
    /// Puts this constant in the place of its two operands.
    Folded(Constant),
    /// Applies `min` or the like to floats. `candidates` of its operands are an [`After::Candidate`].
    Choice {
        form: &'static Form,
        times: u32,
        candidates: u32,
        /// Whether it traps if it chooses one that has been rounded.
        is_exact: bool,
    },
    /// Adds or subtracts an f32 and a literal, both as f64, so that they cancel if they compare as equal.
    Cancelling {
        form: &'static Form,
        is_literal_first: bool,
    },
    /// Compares an i64 with an f64 exactly, by applying this form for f64 to their difference and zero.
    MixedComparison {
        form: &'static Form,
        is_float_first: bool,
    },
    /// Calls the program's function with this index.
    Function(u32),
    /// Calls the host's function with this index.
    Host(u32),
    /// For a label or `goto`, the label's number; and for any jump, how many waiting operands it leaves behind.
    Jump {
        label: u32,
        abandons: u32,
    },
    /// On `LoopStep`: the condition is `true` as written.
    Endless,
    /// It is a part of a later node's constant, and has no code.
    Absorbed,
    /// An index into [`Body::data`](super::Body::data).
    Data(u32),
}

/// What a node does with a record, a list or a value that may be missing.
#[derive(Clone)]
pub enum Data {
    Read(Accessor),
    /// Gives a list of these constants, each of that type.
    Written(Type, Vec<Item>),
    Length(List),
    Element(List),
    /// Starts going over a list, with each element in this local.
    Each(Fold, u32),
    EndEach,
    /// Goes over a list and takes its elements as they are, which have this type.
    Fold(Fold, Type),
    Has(Presence),
    /// Opens a part that is skipped if the value is missing.
    Present(Presence, Unwrapping),
    /// Ends a fallback that cannot be reached, and whose value does not fit.
    Unreached,
}

/// What becomes of a node's value before it is used.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum After {
    #[default]
    Keep,
    Drop,
    /// From the first type to the second, as `i32(x)` and the like do.
    Convert(Type, Type),
    /// From an integer to a float, which traps if it would round.
    ConvertExactly(Type, Type),
    /// From an integer to a float, for a [`Meaning::Choice`] that needs the integer too.
    Candidate(Type, Type),
    /// From an integer, however it is held, to a decimal.
    Widen(Type),
    /// To a narrower type. For an integer, it traps on a fraction.
    Narrow(Type, Type),
}

/// Where a list's elements come from.
#[derive(Clone)]
pub enum List {
    Host(ListType),
    /// From the text, with this type.
    Written(Type),
}

/// An element of a written list.
#[derive(Clone, Copy)]
pub enum Item {
    Constant(Constant),
    /// An index into `Ast::strings`.
    String(u32),
}

/// `sum`, `count`, `any` or `all` of a list.
#[derive(Clone)]
pub struct Fold {
    pub role: FunctionRole,
    pub list: List,
    pub result: Type,
    /// Whether it adds floats that may be integers, and so must trap rather than round.
    pub is_exact: bool,
}

/// How to tell whether a value is there.
#[derive(Clone, Copy)]
pub enum Presence {
    /// It always is, and has this type.
    Certain(Type),
    /// Its `ref` is not null.
    Reference,
    /// It is a bool that says so.
    Flag,
}

/// How to get at a value that is there.
#[derive(Clone)]
pub enum Unwrapping {
    Same,
    Read(Accessor),
    Binding(u32),
}
