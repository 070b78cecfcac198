//! Windows' way to find a return address, held against what each function of a COFF object really does to the stack.
//!
//! A *depth* is the distance of an address below the return address.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register};
use object::{Object, ObjectSection};

/// What is true before an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stack {
    /// That of the stack pointer, unless the function has allocated.
    depth: Option<i64>,
    /// That of the frame register, once it is set.
    anchor: Option<i64>,
}

struct Function<'a> {
    text: &'a [u8],
    range: Range<usize>,
    /// Its `UNWIND_INFO`.
    info: &'a [u8],
    /// The offsets in the text that the linker fills in.
    relocated: &'a HashSet<usize>,
}

/// Gives the number of instructions that it has checked.
pub fn check(file: &[u8]) -> usize {
    let file = object::File::parse(file).unwrap();
    let [text, ranges, records] =
        [".text", ".pdata", ".xdata"].map(|name| file.section_by_name(name).unwrap());
    let relocated = HashSet::from_iter(text.relocations().map(|it| it.0 as usize));
    let words = ranges.data().unwrap().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word) as usize);
    let check_function = |&[start, end, record]: &[usize; 3]| {
        let info = &records.data().unwrap()[record..];
        Function { text: text.data().unwrap(), range: start..end, info, relocated: &relocated }.check()
    };
    Vec::from_iter(words).as_chunks().0.iter().map(check_function).sum()
}

impl Function<'_> {
    fn at(&self, offset: usize) -> Instruction {
        Decoder::with_ip(64, &self.text[offset..], offset as u64, 0).decode()
    }

    fn frame_register(&self) -> Option<Register> {
        Some(self.info[3] & 15).filter(|&number| number != 0).map(|number| Register::RAX + u32::from(number))
    }

    /// A jump that Windows takes for the end of an epilogue: out of the function, or through a register with `REX.W`.
    fn is_tail_call(&self, inst: &Instruction) -> bool {
        let has_rex_w = self.text[inst.ip() as usize] & 0xf8 == 0x48;
        inst.mnemonic() == Mnemonic::Jmp
            && (self.relocated.contains(&(inst.ip() as usize + 1))
                || inst.op0_kind() == OpKind::Register && has_rex_w)
    }

    /// Follows every path from the entry. A landing is on none, and starts as the code after a call does.
    fn check(&self) -> usize {
        let mut seen = HashMap::new();
        let (mut pending, mut after_call) =
            (vec![(self.range.start, Stack { depth: Some(0), anchor: None })], None);
        let mut unseen = self.range.start;
        while unseen < self.range.end {
            while let Some((offset, stack)) = pending.pop() {
                if seen.insert(offset, stack) == Some(stack) {
                    continue;
                }
                let inst = self.at(offset);
                assert_eq!(
                    self.return_depth(offset, stack),
                    Some(0),
                    "at {offset:#x}, `{inst}`, with {stack:?}"
                );
                let next = self.after(&inst, stack);
                let (onward, target) =
                    ((inst.next_ip() as usize, next), (inst.near_branch_target() as usize, next));
                match inst.flow_control() {
                    FlowControl::Next => pending.push(onward),
                    FlowControl::Call | FlowControl::IndirectCall => {
                        after_call = Some(next);
                        pending.push(onward);
                    }
                    FlowControl::ConditionalBranch => pending.extend([onward, target]),
                    FlowControl::UnconditionalBranch if !self.is_tail_call(&inst) => pending.push(target),
                    FlowControl::Exception => {}
                    _ => assert!(stack.depth == Some(0) && inst.stack_pointer_increment() <= 8, "`{inst}`"),
                }
            }
            let inst = self.at(unseen);
            match after_call {
                Some(stack) if !seen.contains_key(&unseen) && inst.mnemonic() != Mnemonic::Nop => {
                    pending.push((unseen, stack))
                }
                _ => unseen = inst.next_ip() as usize,
            }
        }
        seen.len()
    }

    fn after(&self, inst: &Instruction, stack: Stack) -> Stack {
        let grown = |by: i64| Stack { depth: stack.depth.map(|depth| depth + by), ..stack };
        match (inst.mnemonic(), inst.op0_register(), inst.op1_register()) {
            (Mnemonic::Push, ..) => grown(8),
            (Mnemonic::Pop, register, _) if Some(register) == self.frame_register() => {
                Stack { anchor: None, ..grown(-8) }
            }
            (Mnemonic::Pop, ..) => grown(-8),
            (Mnemonic::Mov, register, Register::RSP) if Some(register) == self.frame_register() => {
                Stack { anchor: stack.depth, ..stack }
            }
            (Mnemonic::Mov, Register::RSP, _) => Stack { depth: stack.anchor, ..stack },
            (Mnemonic::Add, Register::RSP, Register::None) => grown(-(inst.immediate(1) as i64)),
            (Mnemonic::Sub, Register::RSP, _) if stack.anchor.is_some() => Stack { depth: None, ..stack },
            (Mnemonic::Sub, Register::RSP, Register::None) => grown(inst.immediate(1) as i64),
            (Mnemonic::Cmp | Mnemonic::Test, ..) => stack,
            (_, register, _) => {
                assert_ne!(register, Register::RSP, "`{inst}`");
                stack
            }
        }
    }

    /// The depth at which Windows looks for the return address.
    fn return_depth(&self, offset: usize, stack: Stack) -> Option<i64> {
        let done = offset - self.range.start;
        if done >= self.info[1].into()
            && let Some(released) = self.rest_of_epilogue(offset)
        {
            return Some(stack.depth? - released);
        }
        let (mut codes, mut depth) = (&self.info[4..][..2 * usize::from(self.info[2])], stack.depth);
        while let [place, code, rest @ ..] = codes {
            let operand =
                |bytes: usize| rest[..bytes].iter().rfold(0, |sum, &byte| sum << 8 | i64::from(byte));
            let (grown, operand_bytes) = match (code & 15, code >> 4) {
                (0, _) => (8, 0),
                (1, 0) => (8 * operand(2), 2),
                (1, _) => (operand(4), 4),
                (2, size) => (8 * i64::from(size) + 8, 0),
                (3, _) => (0, 0),
                (8, _) => (0, 2),
                (9, _) => (0, 4),
                _ => panic!("the code {code:#x} is unknown"),
            };
            if usize::from(*place) <= done {
                depth = if code & 15 == 3 { stack.anchor } else { depth.map(|depth| depth - grown) };
            }
            codes = &rest[operand_bytes..];
        }
        depth
    }

    /// The bytes that the code releases from here on, if it has the one form that Windows takes for an epilogue.
    fn rest_of_epilogue(&self, offset: usize) -> Option<i64> {
        let (mut inst, mut released) = (self.at(offset), 0);
        if (inst.mnemonic(), inst.op0_register(), inst.op1_register())
            == (Mnemonic::Add, Register::RSP, Register::None)
        {
            (released, inst) = (inst.immediate(1) as i64, self.at(inst.next_ip() as usize));
        }
        while inst.mnemonic() == Mnemonic::Pop {
            (released, inst) = (released + 8, self.at(inst.next_ip() as usize));
        }
        (inst.mnemonic() == Mnemonic::Ret || self.is_tail_call(&inst)).then_some(released)
    }
}
