//! Compares a string of the host with a short constant in place, which spares most rules on records their only call.

use super::fast_paths::Writer;
use crate::air::{Declarations, StringId};
use crate::catalog::{Intrinsic, SsaOp};
use crate::ssa::{Function, Value};

/// In bytes. A longer constant is left to the call.
const LONGEST: usize = 32;
/// Where the length lies, behind the start.
const LENGTH_OFFSET: usize = size_of::<usize>();
/// By their size, widest first.
const LOADS: [(usize, Intrinsic); 4] = [
    (8, Intrinsic::I64_LOAD),
    (4, Intrinsic::I64_LOAD32_U),
    (2, Intrinsic::I64_LOAD16_U),
    (1, Intrinsic::I64_LOAD8_U),
];

/// A `str.eq` of a constant and a `str.from_ptr`, whose text stays where it is while the call lasts.
pub(super) struct Comparison<'a> {
    /// Of the other string's start and length.
    address: Value,
    text: &'a [u8],
}

impl<'a> Comparison<'a> {
    pub fn of(function: &Function, value: Value, decls: &'a Declarations) -> Option<Comparison<'a>> {
        let [a, b] = function.applies(value, Intrinsic::STR_EQ)?;
        [(a, b), (b, a)].into_iter().find_map(|(unknown, known)| {
            let [address] = function.applies(unknown, Intrinsic::STR_FROM_PTR)?;
            let [] = function.applies(known, Intrinsic::STR_CONST)?;
            let text = decls.strings[function.nodes[known].imm.id::<StringId>()].as_bytes();
            (text.len() <= LONGEST).then_some(Comparison { address, text })
        })
    }

    /// Writes it in the place of `value`. No byte is read unless the lengths agree.
    pub fn write(&self, out: &mut Writer, value: Value) {
        let [same_length, after] = [(); 2].map(|()| out.function.add_block());
        let length = load(out, Intrinsic::I64_LOAD, self.address, LENGTH_OFFSET);
        let wanted = out.function.constant((self.text.len() as i64).into());
        let agree = out.apply(Intrinsic::I64_EQ, &[length, wanted]);
        let no = out.function.constant(false.into());
        out.end(SsaOp::Branch, &[agree], &[(same_length, &[]), (after, &[no])]);

        out.block = same_length;
        let start = out.apply(Intrinsic::PTR_LOAD, &[self.address]);
        let mut difference = out.function.constant(0i64.into());
        if let Some((width, intrinsic)) = LOADS.into_iter().find(|it| it.0 <= self.text.len()) {
            // The last piece overlaps the one before it, so that it ends with the text.
            for offset in (0..self.text.len()).step_by(width).map(|it| it.min(self.text.len() - width)) {
                let piece =
                    self.text[offset..][..width].iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte));
                let operands = [load(out, intrinsic, start, offset), out.function.constant(piece.into())];
                let own = out.apply(Intrinsic::I64_XOR, &operands);
                difference = out.apply(Intrinsic::I64_OR, &[difference, own]);
            }
        }
        let is_equal = out.apply(Intrinsic::I64_EQZ, &[difference]);
        out.jump(after, is_equal);

        out.block = after;
        out.receive(&[value]);
    }
}

fn load(out: &mut Writer, intrinsic: Intrinsic, base: Value, offset: usize) -> Value {
    let offset = out.function.constant((offset as i64).into());
    let address = out.apply(Intrinsic::PTR_ADD, &[base, offset]);
    out.apply(intrinsic, &[address])
}
