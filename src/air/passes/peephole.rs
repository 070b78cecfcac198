//! Rewrites of short runs of instructions within a block.
//!
//! Instructions move to the output one by one, and a rule looks at the output's end. What it puts there
//! instead is read again, so rewrites cascade. Each one removes an intrinsic, or else a shuffle or branch
//! without adding one, so the whole is linear. Unreachable blocks are left alone: nothing checked their types.

use smallvec::{SmallVec, smallvec};

use crate::air::{Body, Cfg, ConstantPool, Inst};
use crate::catalog::{Capabilities, Constant, Intrinsic, Opcode, Role, Slots, Type, TypeSpec};

/// How many `drop`s in a row are traced to one intrinsic, which keeps a long run of them linear.
const MOST_RESULTS: usize = 8;

/// How many instructions to take off the end, and what to put in their place.
type Rewrite = (usize, SmallVec<[Inst; 4]>);
type Rule = fn(&[Inst], &mut ConstantPool) -> Option<Rewrite>;

/// Computes with constants, and removes what is computed only to be dropped.
pub(super) fn constants(body: &mut Body, cfg: &Cfg, operations: &Capabilities) -> bool {
    apply(body, cfg, operations, &[fold, shuffle_constants, drop_unused])
}

/// Keeps an assigned value on the stack, where it would be read back at once.
pub(super) fn locals(body: &mut Body, cfg: &Cfg, operations: &Capabilities) -> bool {
    apply(body, cfg, operations, &[assigned_then_read])
}

/// Simplifies logic, and the branches and selects that depend on it.
pub(super) fn booleans(body: &mut Body, cfg: &Cfg, operations: &Capabilities) -> bool {
    apply(body, cfg, operations, &[simplify_logic, known_condition, negated_branch])
}

/// Merges a negation into the comparison before it.
pub(super) fn comparisons(body: &mut Body, cfg: &Cfg, operations: &Capabilities) -> bool {
    apply(body, cfg, operations, &[negated_comparison])
}

/// Rewrites each block by the first of `rules` that fits and needs only `operations`, until none does.
fn apply(body: &mut Body, cfg: &Cfg, operations: &Capabilities, rules: &[Rule]) -> bool {
    let is_available = |inst: &Inst| {
        operations.has_opcode(inst.opcode) && inst.intrinsic().is_none_or(|it| operations.has(it))
    };
    let (mut out, mut pending, mut changed) = (Vec::with_capacity(body.code.len()), Vec::new(), false);
    for block in cfg.blocks() {
        let (start, code) = (out.len(), &body.code[cfg.range(block)]);
        if cfg.entry_depth(block).is_none() {
            out.extend(code);
            continue;
        }
        pending.extend(code.iter().rev());
        while let Some(inst) = pending.pop() {
            out.push(inst);
            let mut rewrites = rules.iter().filter_map(|rule| rule(&out[start..], &mut body.constants));
            if let Some((count, new)) = rewrites.find(|(_, new)| new.iter().all(is_available)) {
                out.truncate(out.len() - count);
                pending.extend(new.iter().rev().map(|new| Inst { pos: inst.pos, ..*new }));
                changed = true;
            }
        }
    }
    body.code = out;
    changed
}

fn has_role(inst: &Inst, role: Role) -> bool {
    inst.intrinsic().is_some_and(|intrinsic| intrinsic.info().role == role)
}

/// The values of the last `count` instructions, if each is a `push`.
fn last_constants(code: &[Inst], count: usize, pool: &ConstantPool) -> Option<SmallVec<[Constant; 4]>> {
    code[code.len().checked_sub(count)?..].iter().map(|inst| pool.pushed_by(inst)).collect()
}

/// The results of an intrinsic that depends on its arguments alone. One that traps stays, to trap in its turn.
fn evaluate(inst: &Inst, arguments: &[Constant]) -> Option<SmallVec<[Constant; 2]>> {
    let intrinsic = inst.intrinsic()?;
    let types = arguments.iter().map(|argument| TypeSpec::Fixed(argument.ty));
    let slots = Slots::from_iter(arguments.iter().flat_map(|argument| argument.words()));
    if !types.eq(intrinsic.info().params.iter().copied()) {
        return None;
    }
    let results = intrinsic.fold(inst.imm.0, &slots)?.ok()?;
    Some(intrinsic.constants(&results).collect())
}

fn fold(code: &[Inst], pool: &mut ConstantPool) -> Option<Rewrite> {
    let (last, before) = code.split_last()?;
    let arguments = last_constants(before, last.intrinsic()?.info().params.len(), pool)?;
    let results = evaluate(last, &arguments)?;
    Some((arguments.len() + 1, results.into_iter().map(|result| pool.push(result)).collect()))
}

fn shuffle_constants(code: &[Inst], pool: &mut ConstantPool) -> Option<Rewrite> {
    let (last, before) = code.split_last()?;
    let (pops, pushes) = last.opcode.shuffle()?;
    let values = last_constants(before, pops, pool)?;
    Some((pops + 1, pushes.iter().map(|&index| pool.push(values[index as usize])).collect()))
}

fn drop_unused(code: &[Inst], _: &mut ConstantPool) -> Option<Rewrite> {
    let drops = code.iter().rev().take(MOST_RESULTS).take_while(|inst| inst.opcode == Opcode::Drop).count();
    let info = code[..code.len() - drops].last().filter(|_| drops > 0)?.intrinsic()?.info();
    let is_unused = info.results.len() == drops && info.trusted && !info.effects.is_observable();
    is_unused.then(|| (1 + drops, smallvec![Opcode::Drop.into(); info.params.len()]))
}

fn assigned_then_read(code: &[Inst], _: &mut ConstantPool) -> Option<Rewrite> {
    let [.., set, get] = code else { return None };
    let ((assigned, Role::Set), (read, Role::Get)) = (set.local()?, get.local()?) else { return None };
    (assigned == read).then(|| (2, smallvec![Inst { intrinsic: Intrinsic::LOCAL_TEE, ..*set }]))
}

/// What `code` leaves in place of the bool `input`, if that is one bool and depends on nothing else.
fn on_bool(code: &[Inst], input: bool) -> Option<bool> {
    let mut stack: SmallVec<[Constant; 4]> = smallvec![input.into()];
    for inst in code {
        if let Some(constant) = inst.constant() {
            stack.push(constant);
            continue;
        }
        let base = stack.len().checked_sub(inst.intrinsic()?.info().params.len())?;
        let results = evaluate(inst, &stack[base..])?;
        stack.truncate(base);
        stack.extend(results);
    }
    let [result @ Constant { ty: Type::Bool, .. }] = stack[..] else { return None };
    Some(result.bits() != 0)
}

/// There are only four functions of one bool, so trying both inputs shows which a run of instructions is.
fn simplify_logic(code: &[Inst], pool: &mut ConstantPool) -> Option<Rewrite> {
    code.last()?.intrinsic()?;
    (2..=code.len().min(3)).find_map(|count| {
        let run = &code[code.len() - count..];
        let new = match (on_bool(run, false)?, on_bool(run, true)?) {
            (false, true) => smallvec![],
            (true, false) => smallvec![Intrinsic::BOOL_NOT.into()],
            (always, _) => smallvec![Opcode::Drop.into(), pool.push(always.into())],
        };
        Some((count, new))
    })
}

fn known_condition(code: &[Inst], _: &mut ConstantPool) -> Option<Rewrite> {
    let [.., condition, user] = code else { return None };
    let is_true = condition.constant()?.bits() != 0;
    let new = match (user.opcode, is_true) {
        (Opcode::JmpIf, true) | (Opcode::JmpIfNot, false) => smallvec![Inst { opcode: Opcode::Jmp, ..*user }],
        (Opcode::JmpIf | Opcode::JmpIfNot, _) => smallvec![],
        (_, true) if has_role(user, Role::Select) => smallvec![Opcode::Drop.into()],
        (_, false) if has_role(user, Role::Select) => smallvec![Opcode::Swap.into(), Opcode::Drop.into()],
        _ => return None,
    };
    Some((2, new))
}

/// The branch that is taken exactly when `branch` is not.
pub(super) fn inverted(branch: &Inst) -> Inst {
    Inst { opcode: if branch.opcode == Opcode::JmpIf { Opcode::JmpIfNot } else { Opcode::JmpIf }, ..*branch }
}

fn negated_branch(code: &[Inst], _: &mut ConstantPool) -> Option<Rewrite> {
    let [.., not, branch] = code else { return None };
    (branch.is_conditional() && has_role(not, Role::Not)).then(|| (2, smallvec![inverted(branch)]))
}

fn negated_comparison(code: &[Inst], _: &mut ConstantPool) -> Option<Rewrite> {
    let [.., comparison, not] = code else { return None };
    let info = comparison.intrinsic()?.info();
    let opposite = info.opposite.filter(|_| info.effects.is_pure() && has_role(not, Role::Not))?;
    Some((2, smallvec![opposite.into()]))
}
