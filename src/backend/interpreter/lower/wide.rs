//! The steps for values that take several slots. To all other steps such a value is so many plain words, so it
//! needs no handlers of its own.

use super::super::steps;
use super::*;

impl Lowering<'_> {
    /// Adds the steps of an instruction if the widths of values bear on it, and says whether they do.
    pub fn wide_instruction(&mut self, inst: &Inst, heights: &Heights) -> bool {
        let index = self.body.code.element_offset(inst).expect("the instruction is one of this body");
        match (inst.opcode, inst.opcode.shuffle()) {
            (Opcode::Push, _) => {
                let constant = self.body.constants.pushed_by(inst).expect("verified code has its constants");
                constant.words().for_each(|word| self.push(Value::Constant(word)));
            }
            (Opcode::Slide, _) if inst.imm.part(1) > 0 => {
                let (keep, discard) = (inst.imm.part(0), inst.imm.part(1));
                let kept = heights.of_top(index, keep);
                self.slide(kept, heights.of_top(index, keep + discard) - kept);
            }
            (_, Some((pops, pushes))) => self.shuffle_words(&heights.widths(index, pops as u32), pushes),
            (Opcode::Intrinsic, _) => return self.wide_intrinsic(inst),
            _ => return false,
        }
        true
    }

    fn shuffle_words(&mut self, widths: &[u32], pushes: &[u8]) {
        let start = |value: usize| widths[..value].iter().sum::<u32>() as usize;
        let words = pushes.iter().flat_map(|&from| start(from.into())..start(usize::from(from) + 1));
        self.shuffle(start(widths.len()), &Vec::from_iter(words));
    }

    /// Only intrinsics with a role need steps of their own. The others are called like any that has no handler.
    fn wide_intrinsic(&mut self, inst: &Inst) -> bool {
        let info = inst.intrinsic.info();
        if !info.params.iter().chain(info.results).any(|spec| spec.or(inst.ty).is_wide()) {
            return false;
        }
        let offsets = (0..inst.ty.words() as u32).map(|word| word * SLOT_BYTES);
        match (info.role, inst.local()) {
            (role, Some((local, _))) => {
                let first = self.slot_of(local.0);
                if role != Role::Get {
                    offsets.clone().rev().for_each(|offset| self.assign(first + offset));
                }
                if role != Role::Set {
                    offsets.for_each(|offset| self.push(Value::Slot(first + offset)));
                }
            }
            (role @ (Role::Get | Role::Set | Role::Tee), None) => {
                if role != Role::Get {
                    offsets.clone().rev().for_each(|offset| self.variable(inst, Role::Set, offset));
                }
                if role != Role::Set {
                    offsets.for_each(|offset| self.variable(inst, Role::Get, offset));
                }
            }
            (Role::Select, _) => self.call_handler(steps::choose_wide, Imm(inst.ty.words() as u64), inst),
            (Role::Load(_) | Role::Store(_), _) => {
                let imm = Imm::pair(inst.imm.part(0), inst.intrinsic.0.into());
                self.call_handler(steps::access_wide, imm, inst);
            }
            _ => return false,
        }
        true
    }
}
