//! Keeps the values of exceptions in the frames that hold them, so that no heap is needed and nothing is left to collect.
//!
//! This works where an `exn` is only ever in locals and on the stack. Each such place gets a *home*: locals for the
//! number of a *held* tag, or 0, and for that tag's values. The `exn` itself stays, for the tags that are not held. Between
//! a throw and its handler the values are with a [`Carrier`].

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::verified;
use crate::air::{
    BodyBuilder, Declarations, FunctionId, GlobalId, Imm, Inst, Label, Linkage, LocalId, Module, Signature,
    StackTypes, TagId, Verified,
};
use crate::catalog::{Constant, Intrinsic, Opcode, OperandKind, Role, TrapKind, Type};
use crate::diag::{Code, Diagnostic, Pos};
use crate::runtime::RELEASES;

/// Each move of an exception copies its whole home. A store keeps the values of wider tags.
const MOST_VALUES_IN_PROCESS: usize = 16;
const MOST_VALUES_IN_FILE: usize = 256;

/// What has the values of an exception while it is thrown.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::backend) enum Carrier {
    /// A box of the store, which the handler frees.
    Store,
    /// Thread globals.
    Globals,
}

/// What a home holds.
#[derive(Default)]
struct Record {
    /// The tag's number comes first. Tags share the others.
    types: Vec<Type>,
    /// For each held tag, the place of each of its values.
    places: BTreeMap<TagId, Vec<usize>>,
}

/// The place of the tag's number in a record.
const TAG: Range<usize> = 0..1;

/// What a home holds for a tag. 0 means that the `exn` itself has the exception.
fn number(tag: TagId) -> i32 {
    tag.0 as i32 + 1
}

impl Record {
    fn new(decls: &Declarations, carrier: Carrier) -> Record {
        let mut record = Record { types: vec![Type::I32], ..Record::default() };
        for (id, tag) in decls.tags.entries() {
            // Another instance may make exceptions of a tag that it can see, and keep them.
            let is_worth_holding = tag.linkage == Linkage::Private
                && !tag.is_small()
                && tag.types.len() <= MOST_VALUES_IN_PROCESS;
            if is_worth_holding || carrier == Carrier::Globals {
                record.hold(id, &tag.types);
            }
        }
        record
    }

    fn hold(&mut self, tag: TagId, types: &[Type]) {
        // For each type, the place after the last that this tag has taken.
        let mut next = [1; Type::ALL.len()];
        let mut places = Vec::new();
        for &ty in types {
            let free = (next[ty as usize]..self.types.len()).find(|&place| self.types[place] == ty);
            let place = free.unwrap_or(self.types.len());
            if free.is_none() {
                self.types.push(ty);
            }
            next[ty as usize] = place + 1;
            places.push(place);
        }
        self.places.insert(tag, places);
    }
}

pub(in crate::backend) fn hold_exceptions(
    original: Verified,
    carrier: Carrier,
) -> Result<Verified, Diagnostic> {
    let (decls, used) = (&*original.module.decls, original.used());
    let uses_tags =
        used.has_opcode(Opcode::ExnNew) || used.has_opcode(Opcode::ExnValues) || used.has(Intrinsic::EXN_IS);
    if decls.tags.is_empty() || !uses_tags {
        return Ok(original);
    }
    let record = Record::new(decls, carrier);
    match carrier {
        Carrier::Store if record.places.is_empty() || escape(&original.module).is_some() => {
            return Ok(original);
        }
        Carrier::Store => {}
        Carrier::Globals => check_for_file(&original.module, &record)?,
    }
    let mut module = original.module.clone();
    let [pack, unpack] = add_carrier(&mut module, &record, carrier);
    for (function, body) in original.module.bodies.entries() {
        if body.code.iter().any(|inst| touches_exceptions(inst, decls)) {
            module.bodies[function].code.clear();
            let (homes, landings) = Default::default();
            let holder =
                Holder { code: module.body(function), decls, record: &record, pack, unpack, homes, landings };
            holder.rewrite(&body.code, &original.stack_types(function));
        }
    }
    verified(module)
}

fn touches_exceptions(inst: &Inst, decls: &Declarations) -> bool {
    let gives_one = inst.signature(decls).is_some_and(|it| it.results.contains(&Type::Exn));
    gives_one || inst.ty == Type::Exn || inst.opcode == Opcode::Catch
}

/// Where an `exn` can leave its function's frame, if it can anywhere.
pub(super) fn escape(module: &Module) -> Option<Pos> {
    let has_one =
        |signature: &Signature| signature.params.iter().chain(&signature.results).any(|&ty| ty == Type::Exn);
    let mut code = module.bodies.iter().flat_map(|body| &body.code);
    let call = code.find(|inst| inst.call_signature(&module.decls).is_some_and(has_one));
    call.map(Inst::pos).or(module.decls.passes_exceptions().then_some(Pos::NONE))
}

fn check_for_file(module: &Module, record: &Record) -> Result<(), Diagnostic> {
    let (message, pos) = if let Some(pos) = escape(module) {
        ("a built file keeps an `exn` only in locals and on the stack; pass or store its values".into(), pos)
    } else if let Some(tag) = module.decls.tags.iter().find(|tag| tag.linkage == Linkage::Import) {
        (format!("a built file cannot import the tag `{}`: no exception crosses from C", tag.name), tag.pos)
    } else if record.types.len() > MOST_VALUES_IN_FILE {
        (format!("the tags of a built file may hold at most {MOST_VALUES_IN_FILE} values"), Pos::NONE)
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(Code::AheadOfTime, message).at(pos))
}

/// Adds the function that makes an `exn` and a home's values into one to throw, and the one that does the reverse.
fn add_carrier(module: &mut Module, record: &Record, carrier: Carrier) -> [FunctionId; 2] {
    let whole = [&[Type::Exn], &record.types[..]].concat();
    let pack = module.function("airloom.pack", Signature::new(whole.clone(), [Type::Exn]), Linkage::Private);
    let unpack = module.function("airloom.unpack", Signature::new([Type::Exn], whole), Linkage::Private);
    for &ty in &record.types {
        module.body(unpack).local("", ty);
    }
    match carrier {
        Carrier::Store => carry_in_store(module, record, [pack, unpack]),
        Carrier::Globals => carry_in_globals(module, record, [pack, unpack]),
    }
    [pack, unpack]
}

/// Both functions have the `exn` as their first local, and then the record.
const EXN: LocalId = LocalId(0);

fn field(place: usize) -> LocalId {
    LocalId(place as u32 + 1)
}

fn carry_in_store(module: &mut Module, record: &Record, [pack, unpack]: [FunctionId; 2]) {
    let mut code = module.body(pack);
    for (&tag, places) in &record.places {
        let other = code.label("");
        code.local_get(field(0)).push(number(tag)).i32_ne().jmp_if(other);
        for &place in places {
            code.local_get(field(place));
        }
        code.exn_new(tag).ret().place(other);
    }
    code.local_get(EXN);

    let mut code = module.body(unpack);
    for (&tag, places) in &record.places {
        let other = code.label("");
        code.local_get(EXN).exn_is(tag).jmp_if_not(other).local_get(EXN);
        code.append(Inst { imm: Imm::pair(tag.0, RELEASES), ..Opcode::ExnValues.into() });
        for &place in places.iter().rev() {
            code.local_set(field(place));
        }
        code.push(number(tag)).local_set(field(0));
        code.push(Constant::zero(Type::Exn)).local_set(EXN).place(other);
    }
    code.local_get(EXN);
    for place in 0..record.types.len() {
        code.local_get(field(place));
    }
}

/// What is thrown only says that there is an exception. In a file, `exn.new` of a tag without values is a constant.
fn carry_in_globals(module: &mut Module, record: &Record, [pack, unpack]: [FunctionId; 2]) {
    let global = |&ty: &Type| module.thread_global("airloom.thrown", Constant::zero(ty), Linkage::Private);
    let globals: Vec<GlobalId> = record.types.iter().map(global).collect();
    let any = module.tag("airloom.any", [], Linkage::Private);

    let mut code = module.body(pack);
    for (place, &global) in (0..).zip(&globals) {
        code.local_get(field(place)).global_set(global);
    }
    code.local_get(EXN).exn_new(any).local_get(field(0)).i32_eqz().select();

    let mut code = module.body(unpack);
    code.push(Constant::zero(Type::Exn));
    for &global in &globals {
        code.global_get(global);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Local(LocalId),
    /// On the stack, above so many values.
    Depth(usize),
}

/// Rewrites one function, so that each `exn` in it moves together with its home.
struct Holder<'a> {
    code: BodyBuilder<'a>,
    decls: &'a Declarations,
    record: &'a Record,
    pack: FunctionId,
    unpack: FunctionId,
    /// The first local of each home.
    homes: FxHashMap<Place, u32>,
    /// For each handler: the label that takes its place, and the `catch` that names it.
    landings: BTreeMap<Label, (Label, Inst)>,
}

impl Holder<'_> {
    fn field(&mut self, place: Place, index: usize) -> LocalId {
        let first = *self.homes.entry(place).or_insert_with(|| {
            let first = self.code.body.locals.len() as u32;
            self.code.body.locals.extend(&self.record.types);
            first
        });
        LocalId(first + index as u32)
    }

    fn get(&mut self, place: Place, fields: impl IntoIterator<Item = usize>) {
        for index in fields {
            let local = self.field(place, index);
            self.code.local_get(local);
        }
    }

    /// The last field's value is on top.
    fn set(&mut self, place: Place, fields: impl DoubleEndedIterator<Item = usize>) {
        for index in fields.rev() {
            let local = self.field(place, index);
            self.code.local_set(local);
        }
    }

    fn whole(&self) -> Range<usize> {
        0..self.record.types.len()
    }

    /// Copies each first home to the second, all at once.
    fn copy(&mut self, moves: impl IntoIterator<Item = (Place, Place)>) {
        let moves = Vec::from_iter(moves.into_iter().filter(|(from, to)| from != to));
        for &(from, _) in &moves {
            self.get(from, self.whole());
        }
        for &(_, to) in moves.iter().rev() {
            self.set(to, self.whole());
        }
    }

    fn set_tag(&mut self, place: Place, number: i32) {
        self.code.push(number);
        self.set(place, TAG);
    }

    fn rewrite(mut self, old: &[Inst], types: &StackTypes) {
        for (index, inst) in old.iter().enumerate() {
            self.code.at(inst.pos);
            match types.before(index) {
                Some(stack) => self.instruction(inst, stack),
                None if inst.opcode == Opcode::Label => _ = self.code.append(*inst),
                None => {}
            }
        }
        self.code.ret();
        for (handler, (landing, catch)) in std::mem::take(&mut self.landings) {
            self.code.at(catch.pos).place(landing).call(self.unpack);
            self.set(Place::Depth(catch.kept() as usize), self.whole());
            self.code.jmp(handler);
        }
    }

    /// `stack` has the types before it, from the top down.
    fn instruction(&mut self, inst: &Inst, stack: impl ExactSizeIterator<Item = Type>) {
        let depth = stack.len();
        let (top, next) = (Place::Depth(depth.saturating_sub(1)), Place::Depth(depth));
        if inst.operand_kinds() == [OperandKind::Tag]
            && let Some(places) = self.record.places.get(&inst.imm.id())
        {
            return self.on_held_tag(inst, places, depth);
        }
        match (inst.opcode, inst.intrinsic().map(|it| it.info().role)) {
            (Opcode::Catch, _) => {
                let landing =
                    self.landings.entry(inst.imm.id()).or_insert_with(|| (self.code.label(""), *inst)).0;
                self.code.catch(landing, inst.kept());
                return;
            }
            (Opcode::Rethrow, _) => {
                self.get(top, self.whole());
                self.code.call(self.pack);
            }
            (Opcode::ExnNew, _) => {
                self.code.append(*inst);
                let below = depth - self.decls.tags[inst.imm.id()].types.len();
                return self.set_tag(Place::Depth(below), 0);
            }
            (Opcode::Slide, _) if inst.imm.part(1) > 0 => {
                let (keep, discard) = (inst.imm.part(0) as usize, inst.imm.part(1) as usize);
                let kept = (0..depth).rev().zip(stack).take(keep).filter(|&(_, ty)| ty == Type::Exn);
                self.copy(kept.map(|(from, _)| (Place::Depth(from), Place::Depth(from - discard))));
            }
            _ if let Some((pops, pushes)) = inst.opcode.shuffle() => {
                let (base, popped) = (depth - pops, Vec::from_iter(stack.take(pops)));
                let moves = pushes.iter().map(|&from| usize::from(from)).enumerate();
                let moves = moves.filter(|&(_, from)| popped[pops - 1 - from] == Type::Exn);
                self.copy(moves.map(|(to, from)| (Place::Depth(base + from), Place::Depth(base + to))));
            }
            _ if inst.ty != Type::Exn => {}
            (Opcode::Push, _) => self.set_tag(next, 0),
            (_, Some(Role::Get)) => self.copy([(Place::Local(inst.imm.id()), next)]),
            (_, Some(Role::Set | Role::Tee)) => self.copy([(top, Place::Local(inst.imm.id()))]),
            (_, Some(Role::Select)) => self.select(Place::Depth(depth - 3), Place::Depth(depth - 2)),
            _ if inst.intrinsic == Intrinsic::EXN_IS_NULL || inst.intrinsic == Intrinsic::EXN_NOT_NULL => {
                self.code.exn_is_null();
                self.get(top, TAG);
                self.code.i32_eqz().bool_and();
                if inst.intrinsic == Intrinsic::EXN_NOT_NULL {
                    self.code.trap_if(TrapKind::NullException).push(true);
                }
                return;
            }
            _ => {}
        }
        self.code.append(*inst);
    }

    /// With the condition on top, which stays there.
    fn select(&mut self, first: Place, second: Place) {
        let chosen = self.code.label("");
        self.code.dup().jmp_if(chosen);
        self.copy([(second, first)]);
        self.code.place(chosen);
    }

    /// `exn.new`, `exn.values` or `exn.is`, for a tag whose values have these places.
    fn on_held_tag(&mut self, inst: &Inst, places: &[usize], depth: usize) {
        let tag = number(inst.imm.id());
        if inst.opcode == Opcode::ExnNew {
            let home = Place::Depth(depth - places.len());
            self.set(home, places.iter().copied());
            self.set_tag(home, tag);
            self.code.push(Constant::zero(Type::Exn));
            return;
        }
        let home = Place::Depth(depth - 1);
        self.code.drop();
        self.get(home, TAG);
        self.code.push(tag).i32_eq();
        if inst.opcode == Opcode::ExnValues {
            self.code.bool_not().trap_if(TrapKind::TagMismatch);
            self.get(home, places.iter().copied());
        }
    }
}
