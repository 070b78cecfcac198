//! DWARF call frame information, in the form of an `.eh_frame` section. The CFA is the frame's top.

use super::Change;
use crate::codegen::MachineCode;
use crate::mir::abi::WORD;
use crate::mir::{PReg, RegSet, Target};

/// The operations. The first three hold an operand in their low six bits.
mod op {
    pub const ADVANCE_LOC: u8 = 0x40;
    pub const OFFSET: u8 = 0x80;
    pub const RESTORE: u8 = 0xc0;
    pub const NOP: u8 = 0x00;
    pub const ADVANCE_LOC1: u8 = 0x02;
    pub const ADVANCE_LOC2: u8 = 0x03;
    pub const ADVANCE_LOC4: u8 = 0x04;
    pub const OFFSET_EXTENDED: u8 = 0x05;
    pub const RESTORE_EXTENDED: u8 = 0x06;
    pub const REGISTER: u8 = 0x09;
    pub const REMEMBER_STATE: u8 = 0x0a;
    pub const RESTORE_STATE: u8 = 0x0b;
    pub const DEF_CFA: u8 = 0x0c;
    pub const DEF_CFA_REGISTER: u8 = 0x0d;
    pub const DEF_CFA_OFFSET: u8 = 0x0e;
    #[cfg(feature = "object")]
    pub const UNDEFINED: u8 = 0x07;
}

const VERSION: u8 = 1;

/// An operation has room for a register below this. Others follow it, in its extended form.
const SHORT_COLUMNS: u8 = 0x40;

/// `DW_EH_PE_pcrel | DW_EH_PE_sdata4`: a pointer is a 32-bit distance from its own field.
pub(crate) const DISTANCE: u8 = 0x1b;

/// The offset in a function's entry of the distance to its code.
pub(crate) const CODE_FIELD: usize = 8;

/// The section: one common entry, and then one for each function.
pub(crate) struct FrameTable {
    pub bytes: Vec<u8>,
    target: &'static Target,
}

#[derive(Clone, Copy)]
struct State {
    /// The distance from the stack pointer to the top.
    depth: i32,
    saved: RegSet,
    /// Whether another register stands for the stack pointer.
    is_anchored: bool,
}

impl FrameTable {
    pub fn new(target: &'static Target) -> FrameTable {
        // Its length comes first, and then an id of zero.
        let mut table = FrameTable { bytes: vec![0; 2 * size_of::<u32>()], target };
        table.bytes.push(VERSION);
        // The augmentation has a length and the encoding of pointers.
        table.bytes.extend(b"zR\0");
        // Code counts in bytes, and the stack in words downward, as signed LEB128.
        table.bytes.extend([1, (WORD as u8).wrapping_neg() & 0x7f, target.dwarf_return]);
        table.bytes.extend([1, DISTANCE]);
        table.bytes.extend([op::DEF_CFA, table.number(target.stack_pointer), target.pushed_by_call() as u8]);
        table.return_as_at_first(table.first_state().depth);
        table.close(0);
        table
    }

    fn first_state(&self) -> State {
        State { depth: self.target.pushed_by_call() as i32, saved: RegSet::EMPTY, is_anchored: false }
    }

    fn number(&self, register: PReg) -> u8 {
        self.target.dwarf[register.index()]
    }

    /// Says where a pushed return address lies. One in the link register needs no rule.
    fn return_as_at_first(&mut self, below_top: i32) {
        if self.target.link.is_none() {
            self.saved_at(self.target.dwarf_return, below_top);
        }
    }

    /// Adds an entry and gives its offset. The caller fills in its [`CODE_FIELD`].
    pub fn add(&mut self, code: &MachineCode) -> usize {
        let (start, mut here) = (self.bytes.len(), 0);
        let (mut state, mut body) = (self.first_state(), self.first_state());
        // Its length, the way back to the common entry, the code and its length, and no augmentation.
        self.bytes
            .extend([0, start as u32 + 4, 0, code.code_len as u32].map(u32::to_le_bytes).as_flattened());
        self.bytes.push(0);
        for &(offset, change) in code.unwind.iter().take_while(|it| (it.0 as usize) < code.code_len) {
            self.advance(offset - here);
            here = offset;
            self.change(change, &mut state, &mut body);
        }
        self.close(start);
        start
    }

    fn change(&mut self, change: Change, state: &mut State, body: &mut State) {
        match change {
            Change::Pops(bytes) => {
                self.grow(state, bytes as i32);
                self.return_as_at_first(state.depth);
            }
            Change::Push(register) => {
                self.grow(state, WORD as i32);
                self.change(Change::Save(register, 0), state, body);
            }
            Change::Pop(register) => {
                self.grow(state, -(WORD as i32));
                self.change(Change::Restore(register), state, body);
            }
            Change::Grow(_) if state.is_anchored => {}
            Change::Grow(bytes) => self.grow(state, bytes),
            Change::Save(register, offset) => {
                state.saved.add(register);
                self.saved_at(self.number(register), state.depth - offset);
            }
            #[cfg(jit_host)]
            Change::Move(register, holder) => {
                state.saved.add(register);
                self.bytes.extend([op::REGISTER, self.number(register), self.number(holder)]);
            }
            Change::Restore(register) => {
                state.saved.remove(register);
                self.with_column([op::RESTORE, op::RESTORE_EXTENDED], self.number(register));
            }
            Change::ReturnAt(offset) => self.saved_at(self.target.dwarf_return, state.depth - offset),
            Change::ReturnIn(holder) => {
                self.bytes.extend([op::REGISTER, self.target.dwarf_return, self.number(holder)])
            }
            Change::Base(register) => {
                state.is_anchored = register != self.target.stack_pointer;
                self.bytes.extend([op::DEF_CFA_REGISTER, self.number(register)]);
            }
            Change::Body => {
                *body = *state;
                self.bytes.push(op::REMEMBER_STATE);
            }
            Change::Resume => {
                *state = *body;
                self.bytes.extend([op::RESTORE_STATE, op::REMEMBER_STATE]);
            }
            Change::Reset => {
                if state.is_anchored {
                    self.change(Change::Base(self.target.stack_pointer), state, body);
                }
                state.saved.for_each(|register| self.change(Change::Restore(register), state, body));
                self.grow(state, self.first_state().depth - state.depth);
                // libgcc takes `RESTORE` to mean no rule at all, not the common entry's.
                self.return_as_at_first(state.depth);
            }
            #[cfg(feature = "object")]
            Change::Outermost => self.bytes.extend([op::UNDEFINED, self.target.dwarf_return]),
        }
    }

    fn advance(&mut self, by: u32) {
        let (operation, size) = match by {
            0 => return,
            1..0x40 => (op::ADVANCE_LOC | by as u8, 0),
            0x40..0x100 => (op::ADVANCE_LOC1, 1),
            0x100..0x1_0000 => (op::ADVANCE_LOC2, 2),
            _ => (op::ADVANCE_LOC4, 4),
        };
        self.bytes.push(operation);
        self.bytes.extend(&by.to_le_bytes()[..size]);
    }

    fn grow(&mut self, state: &mut State, bytes: i32) {
        state.depth += bytes;
        self.bytes.push(op::DEF_CFA_OFFSET);
        self.add_number(state.depth as u32);
    }

    fn saved_at(&mut self, column: u8, below_top: i32) {
        self.with_column([op::OFFSET, op::OFFSET_EXTENDED], column);
        self.add_number(below_top as u32 / WORD);
    }

    fn with_column(&mut self, [short, extended]: [u8; 2], column: u8) {
        if column < SHORT_COLUMNS {
            self.bytes.push(short | column);
        } else {
            self.bytes.push(extended);
            self.add_number(column.into());
        }
    }

    /// In unsigned LEB128.
    fn add_number(&mut self, mut operand: u32) {
        while operand >= 0x80 {
            self.bytes.push(operand as u8 | 0x80);
            operand >>= 7;
        }
        self.bytes.push(operand as u8);
    }

    /// Pads the entry at `start`, and fills in its length.
    fn close(&mut self, start: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(WORD as usize), op::NOP);
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..][..4].copy_from_slice(&length.to_le_bytes());
    }
}
