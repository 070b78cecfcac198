//! Microsoft's `UNWIND_INFO`. It describes the prologue alone: Windows knows an epilogue by its instructions.

use super::reg;
use crate::codegen::unwind::Change;

const VERSION: u8 = 1;
const PUSH_NONVOL: u8 = 0;
const ALLOC_LARGE: u8 = 1;
const ALLOC_SMALL: u8 = 2;
const SET_FPREG: u8 = 3;
const SAVE_XMM128: u8 = 8;
const SAVE_XMM128_FAR: u8 = 9;

pub(super) fn info(changes: &[(u32, Change)]) -> Vec<u8> {
    let prologue = &changes[..changes.iter().position(|it| it.1 == Change::Body).unwrap_or(0)];
    let in_prologue =
        |offset: u32| u8::try_from(offset).expect("every save and probe together take under 200 bytes");
    let mut bytes = vec![VERSION, prologue.last().map_or(0, |it| in_prologue(it.0)), 0, 0];
    for &(offset, change) in prologue.iter().rev() {
        // The operand follows in so many bytes: scaled if there are two.
        let (operation, detail, operand, size) = match change {
            Change::Pops(_) => continue,
            Change::Base(anchor) => {
                bytes[3] = anchor.0;
                (SET_FPREG, 0, 0, 0)
            }
            Change::Push(register) => (PUSH_NONVOL, register.0, 0, 0),
            Change::Grow(by @ ..=128) => (ALLOC_SMALL, by as u8 / 8 - 1, 0, 0),
            Change::Grow(by @ ..0x8_0000) => (ALLOC_LARGE, 0, by / 8, 2),
            Change::Grow(by) => (ALLOC_LARGE, 1, by, 4),
            Change::Save(vector, at @ ..0x10_0000) => (SAVE_XMM128, vector.0 - reg::XMM0.0, at / 16, 2),
            Change::Save(vector, at) => (SAVE_XMM128_FAR, vector.0 - reg::XMM0.0, at, 4),
            _ => unreachable!("{change:?} is no step of a prologue"),
        };
        bytes.extend([in_prologue(offset), operation | detail << 4]);
        bytes.extend(&operand.to_le_bytes()[..size]);
    }
    bytes[2] = (bytes.len() as u8 - 4) / 2;
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes are what GNU as makes of the same steps.
    #[test]
    fn each_size_takes_its_shortest_form() {
        for (size, offset, expected) in [
            (128, 0, "0113050013f800000af203c001300000"),
            (136, 0xf_fff0, "0113060013f8ffff0a01110003c00130"),
            (0x7_fff8, 0x10_0000, "0113070013f9000010000a01ffff03c001300000"),
            (0x8_0000, 16, "0113070013f801000a110000080003c001300000"),
        ] {
            let unwind = vec![
                (1, Change::Push(reg::RBX)),
                (3, Change::Push(reg::R12)),
                (10, Change::Grow(size)),
                (19, Change::Save(reg::XMM15, offset)),
                (19, Change::Body),
                (25, Change::Grow(-size)),
            ];
            let bytes = info(&unwind);
            assert_eq!(String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))), expected);
        }
    }
}
