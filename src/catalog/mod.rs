//! Descriptors of types, opcodes, intrinsics and SSA operations, generated from the tables.

mod capabilities;
mod constant;
mod descriptors;
mod intrinsic;
#[doc(hidden)]
pub mod rows;

pub use capabilities::Capabilities;
pub use constant::{Constant, whole_number};
pub(crate) use descriptors::{Control, Definition, EdgeCount, Keyword, Rest, SsaOp, StepOperand};
pub use descriptors::{Effects, Opcode, OperandKind, Regions, TrapKind, Type};
pub(crate) use intrinsic::eval;
pub use intrinsic::{Access, Example, Intrinsic, IntrinsicInfo, Role, TypeSpec};

/// The generated pages of the manual, for `airloom docs`.
#[doc(hidden)]
pub mod reference {
    include!(concat!(env!("OUT_DIR"), "/reference.rs"));
}
