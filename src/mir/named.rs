//! The checks on functions that users build, which may name physical registers and any part of the frame.
//!
//! A physical register that a function names is its own throughout: the allocator keeps no value there.

use super::abi::AbiId;
use super::verify::{Checked, require};
use super::{Area, Class, Function, Inst, Kind, Operand, PReg, Reg, RegSet, Role, Target};
use crate::base::Flow;

/// The farthest that an operand reaches into a part of the frame, so that no displacement overflows.
pub(super) const MOST_OFFSET: u32 = 1 << 24;

/// What the allocator needs of a class beyond an instruction's own operands.
const SPARE_REGISTERS: usize = 1;

pub(super) fn check_instruction(target: &Target, function: &Function, inst: &Inst) -> Checked {
    let (row, operands) = (target.row(inst.row), &function.operands[inst.operands]);
    require(!row.physical, "only the emitter uses this row")?;
    let is_near = |operand: &Operand| match *operand {
        Operand::Frame(Area::Outgoing, ..0) => false,
        Operand::Frame(_, offset) => offset.unsigned_abs() <= MOST_OFFSET,
        _ => true,
    };
    require(
        operands.iter().all(is_near) && inst.stack_bytes <= MOST_OFFSET,
        "an offset in the frame is out of range",
    )?;
    require(
        is_whole_area(target, inst.abi, inst.stack_bytes)
            && (inst.stack_bytes == 0 || matches!(row.kind, Kind::Call | Kind::TailCall)),
        "it cannot pass that many bytes on the stack",
    )?;
    let facts = target.abi(inst.abi);
    require(
        row.kind != Kind::TailCall
            || inst.abi == function.abi && (facts.callee_pops || inst.stack_bytes <= facts.shadow_space),
        "a tail call keeps the convention, and passes on the stack only where the callee pops",
    )?;
    let is_stack_pointer = |operand: &Operand| match *operand {
        Operand::Reg(reg) => reg == target.stack_pointer.into(),
        Operand::In(reg, fixed) | Operand::Out(reg, fixed) => {
            [reg, fixed.into()].contains(&target.stack_pointer.into())
        }
        _ => false,
    };
    require(!operands.iter().any(is_stack_pointer), "the stack pointer may only be the base of an address")?;
    let is_kept = |place: usize| {
        matches!(operands[place], Operand::Reg(def) if def.is_virtual())
            || operands[place] == operands[place + 1]
    };
    require(row.ties.into_iter().all(is_kept), "a tied physical register must also be the source after it")?;

    check_named_registers(target, function, inst)
}

fn check_named_registers(target: &Target, function: &Function, inst: &Inst) -> Checked {
    let (row, facts) = (target.row(inst.row), target.abi(inst.abi));
    // The fixed registers that are read, those of them that are filled from elsewhere, and those that are written.
    let [mut inputs, mut filled, mut outputs] = [RegSet::EMPTY; 3];
    // The others that are read, or written early.
    let [mut read, mut early] = [RegSet::EMPTY; 2];
    let mut chooses_result = false;
    let mut outcome = Ok(());
    function.each_reg(inst, row, |reg, role, fixed| {
        let mut once = |set: &mut RegSet, reg: PReg| {
            outcome = outcome.and(require(!set.has(reg), "a register is given two values"));
            set.add(reg);
        };
        match (role, fixed, reg.physical()) {
            (Role::Use, Some(fixed), own) => {
                once(&mut inputs, fixed);
                if own != Some(fixed) {
                    filled.add(fixed);
                }
            }
            (Role::Use, None, Some(own)) => read.add(own),
            (Role::Use, None, None) => {}
            (_, Some(fixed), Some(own)) if own != fixed => {
                outcome = Err("a result cannot be left in another register")
            }
            (Role::Early, _, Some(own)) => once(&mut early, own),
            (_, Some(reg), _) | (_, _, Some(reg)) => once(&mut outputs, reg),
            (_, None, None) => chooses_result = true,
        }
    });
    outcome?;
    require(is_nameable(target, inputs | outputs | read | early), RESERVED)?;
    require(read & (filled | early) == RegSet::EMPTY, "a register is overwritten before it is read")?;
    let has_further = inst.operands.len() > row.operands.len();
    let within = |set: RegSet, lists: [&[PReg]; 2]| {
        set - lists.into_iter().flatten().copied().collect() == RegSet::EMPTY
    };
    let is_allowed = match row.kind {
        // Prologues and epilogues use other registers as scratch.
        Kind::Entry => {
            inputs == RegSet::EMPTY
                && within(outputs - facts.result_address.into_iter().collect(), facts.arguments)
        }
        Kind::Return => outputs == RegSet::EMPTY && within(inputs, facts.results),
        Kind::TailCall => {
            outputs == RegSet::EMPTY
                && within(inputs - row.operands[0].fixed.into_iter().collect(), facts.arguments)
        }
        Kind::Plain | Kind::Call => !chooses_result,
        _ => false,
    };
    require(!has_further || is_allowed, "it cannot take these implicit operands")
}

const RESERVED: &str = "it names a register that is kept for frames, the emitter or the platform";

fn is_nameable(target: &Target, mut registers: RegSet) -> bool {
    registers.all(|reg| reg == target.stack_pointer || !target.unallocated.has(reg))
}

/// Reserves the registers that the function names, and checks that enough are left.
pub(super) fn reserve(target: &Target, function: &mut Function, flow: &Flow) -> Checked {
    let physical = |regs: &[Reg]| regs.iter().filter_map(|reg| reg.physical()).collect::<RegSet>();
    let (mut named, mut written) = (RegSet::EMPTY, RegSet::EMPTY);
    for block in flow.order.iter().map(|&block| &function.blocks[block]) {
        let params = &function.regs[block.params];
        let count = params.iter().filter(|param| !param.is_virtual()).count();
        require(physical(params).size() == count, "a block has one register as two parameters")?;
        written = written | physical(params);
        named = function.edges[block.edges]
            .iter()
            .fold(named, |named, edge| named | physical(&function.regs[edge.args]));
    }
    require(!(named | written).has(target.stack_pointer), "the stack pointer cannot travel on an edge")?;
    require(is_nameable(target, named | written), RESERVED)?;
    for inst in &function.insts.items {
        function.each_reg(inst, target.row(inst.row), |reg, role, fixed| {
            match (reg.physical(), role, fixed) {
                (Some(reg), Role::Use, _) => named.add(reg),
                // The allocator sees to a fixed register. If it is read by name later, that reserves it.
                (Some(reg), _, None) => written.add(reg),
                _ => {}
            }
        });
    }
    (function.reserved, function.written) = ((named | written) & target.value_registers(), written);

    check_room(target, function)
}

fn check_room(target: &Target, function: &Function) -> Checked {
    let usable = target.classes.map(|class| class & (target.value_registers() - function.reserved));
    let is_unused = |class: Class| function.virtuals.iter().all(|it| it.class != class);
    for class in Class::ALL.into_iter().filter(|&class| !is_unused(class)) {
        for inst in &function.insts.items {
            let (mut left, mut wanted) = (usable[class as usize], 0);
            function.each_reg(inst, target.row(inst.row), |reg, _, fixed| match fixed {
                Some(fixed) => left.remove(fixed),
                None => wanted += usize::from(function.virtuals.get(reg).is_some_and(|it| it.class == class)),
            });
            let has_room = usable[class as usize].size() > SPARE_REGISTERS
                && (wanted == 0 || left.size() >= wanted + SPARE_REGISTERS);
            require(has_room, "the registers that it names leave too few for its virtual ones")?;
        }
    }
    Ok(())
}

/// How much of the outgoing area the instruction may touch.
pub(super) fn outgoing_end(target: &Target, function: &Function, inst: &Inst) -> u32 {
    let end = |operand: &Operand| match *operand {
        Operand::Frame(Area::Outgoing, offset) => offset as u32 + u32::from(target.width(Class::Vector)),
        _ => 0,
    };
    function.operands[inst.operands].iter().map(end).max().unwrap_or(0)
}

/// A callee that pops must keep the stack aligned.
pub(super) fn is_whole_area(target: &Target, abi: AbiId, bytes: u32) -> bool {
    !target.abi(abi).callee_pops || bytes.is_multiple_of(target.abi(abi).stack_alignment)
}
