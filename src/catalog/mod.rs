//! Descriptors of types, opcodes, intrinsics and SSA operations, generated from the tables.

mod capabilities;
mod constant;
#[cfg(feature = "dates")]
pub(crate) mod date;
#[cfg(feature = "decimal")]
#[allow(unsafe_code)]
pub(crate) mod decimal;
mod descriptors;
#[allow(unsafe_code)]
mod evaluate;
mod examples;
mod intrinsic;
mod intrinsic_info;
mod lanes;
#[doc(hidden)]
#[allow(unsafe_code)]
pub mod outside;
mod relation;
#[doc(hidden)]
#[allow(unsafe_code)]
pub mod rows;
pub(crate) mod slots;
mod types;
#[doc(hidden)]
pub mod wrapping;

/// The reader of literals that the generator uses on the tables.
#[allow(dead_code, reason = "the table need not use every kind")]
mod literal {
    include!(concat!(env!("OUT_DIR"), "/literal.rs"));
}

pub use capabilities::Capabilities;
pub use constant::{Constant, whole_number};
pub(crate) use descriptors::{Control, Definition, EdgeCount, Keyword, Rest, StepOperand, derived_opcodes};
pub use descriptors::{Effects, Opcode, OperandKind, Regions, SsaOp, TrapKind};
pub(crate) use evaluate::{Slots, eval, pack};
pub use examples::{Buffer, Example, OpcodeExample};
pub use intrinsic::Intrinsic;
pub use intrinsic_info::{Access, IntrinsicInfo, Lanewise, Role, Term, TypeSpec};
pub(crate) use intrinsic_info::{FastPath, FastStep};
pub(crate) use relation::{Orders, Relation};
pub use types::{Class, Type};

/// The generated pages of the manual, for `airloom docs`.
#[doc(hidden)]
pub mod reference {
    include!(concat!(env!("OUT_DIR"), "/reference.rs"));
}
