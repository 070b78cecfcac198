//! The rules of `tables/x86_64/select.toml`, and the addresses that this processor can form.

use crate::codegen::select::{Offset, Rules, Selector};
use crate::mir::{Class, Idiom, Reg};

pub(super) static RULES: Rules = Rules {
    value: generated::value,
    alias: generated::alias,
    condition: generated::condition,
    flagged: generated::flagged,
    all: generated::RULES,
    fired: &generated::FIRED,
};

mod generated {
    // Each rule is written out in full, whatever it leaves unused.
    #![allow(clippy::all, unused_variables, irrefutable_let_patterns)]
    use std::sync::atomic::AtomicBool;

    use crate::catalog::{Intrinsic, TrapKind, Type};
    use crate::codegen::Features;
    use crate::codegen::select::{Rule, Selector, own, signed};
    use crate::mir::{Address, Class, Cond, Operand, OperandRule, Reg, Row};
    use crate::ssa::Value;
    use crate::x86_64::{TARGET, row};

    include!(concat!(env!("OUT_DIR"), "/x86_64/select.rs"));
}

/// An address has room for an index and a 32-bit displacement at once, so only a larger one takes an instruction.
pub(super) fn fit_offset(selector: &mut Selector, offset: Offset, bytes: u8) -> Offset {
    if i32::try_from(offset.displacement + i64::from(bytes)).is_ok() {
        return offset;
    }
    let base: Reg = selector.constant(Class::General, offset.displacement.cast_unsigned());
    let sum = selector.compute(Idiom::AddressOf, &[Offset { displacement: 0, ..offset }.from(base)]);
    Offset { index: sum, scale: 1, displacement: 0 }
}
