//! One function in SSA form, in flat arenas. `write.rs` has the methods that change it.
//!
//! Every operation is a [`Node`], named by the [`Value`] that it defines. Constants belong to no block and are
//! unique. A node that no block lists is dead, and a block that the entry cannot reach is ignored; neither is
//! ever removed, so ids are stable.

use rustc_hash::FxHashMap;

use crate::air::{BlockId, ConstantPool, Declarations, Imm, LocalId, Operand, Signature, SlotId, StackSlot};
use crate::base::{Flow, IdVec, List, Pool, ids};
use crate::catalog::{Constant, Effects, Intrinsic, OperandKind, Regions, Role, Slots, SsaOp, Type};
use crate::diag::Pos;

ids! {
    /// An operation, and its result if it has one.
    pub(crate) struct Value;
}

impl Value {
    pub const NONE: Value = Value(u32::MAX);
}

/// The effects of a call that may do anything.
pub(super) const ANY_EFFECTS: Effects = Effects { reads: Regions::ALL, writes: Regions::ALL, traps: true };

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub op: SsaOp,
    /// The type of its result.
    pub ty: Option<Type>,
    /// `Intrinsic::NONE` unless `op` is `intrinsic`.
    pub intrinsic: Intrinsic,
    /// From its descriptor or callee, kept here because every pass asks.
    pub effects: Effects,
    /// In `Function::values`. A `result` has the operation that gives it here.
    pub args: List<Value>,
    /// The block that lists it; the entry for a constant.
    pub block: BlockId,
    pub pos: Pos,
    /// Its attributes, as AIR encodes operands. A `switch` has the start and length of its cases. Read a
    /// constant through [`Function::bits`] or [`Function::constant_of`]: a wide one has an index here.
    pub imm: Imm,
}

impl Node {
    /// A node with no operands, attributes or effects.
    #[inline]
    pub fn new(op: SsaOp, ty: Option<Type>, block: BlockId) -> Node {
        let (effects, args, imm) = Default::default();
        Node { op, ty, intrinsic: Intrinsic::NONE, effects, args, block, pos: Pos::NONE, imm }
    }

    /// An application of `intrinsic`, in which `any` stands for that type.
    #[inline]
    pub fn apply(intrinsic: Intrinsic, any: Type, args: List<Value>, block: BlockId) -> Node {
        let info = intrinsic.info();
        let ty = info.results.first().map(|slot| slot.or(any));
        Node { intrinsic, effects: info.effects, args, ..Node::new(SsaOp::Intrinsic, ty, block) }
    }

    /// The intrinsic that it applies.
    #[inline]
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        Some(self.intrinsic).filter(|&intrinsic| intrinsic != Intrinsic::NONE)
    }

    /// The role of its intrinsic, or `Role::None`.
    #[inline]
    pub fn role(&self) -> Role {
        self.intrinsic().map_or(Role::None, |intrinsic| intrinsic.info().role)
    }

    /// For an operation that traps on overflow, its twin that wraps instead.
    #[inline]
    pub fn unchecked(&self) -> Option<Intrinsic> {
        self.intrinsic()?.info().unchecked
    }

    /// As [`Node::role`], but an operation that traps on overflow has that of its twin.
    #[inline]
    pub fn wrapping_role(&self) -> Role {
        self.unchecked().map_or_else(|| self.role(), |twin| twin.info().role)
    }

    /// Whether it needs a valid raw address, and so must stay behind whatever tests that. A string that is made from
    /// an address counts too: what then reads it is pure, and may run as soon as the string exists.
    pub fn trusts_address(&self) -> bool {
        self.effects.reads.overlaps(Regions::RAW)
            || self.ty == Some(Type::Str) && self.intrinsic().is_some_and(|intrinsic| intrinsic.info().raw)
    }

    /// If it applies an operation that gathers integers in any order, the operand that changes nothing.
    pub fn identity(&self) -> Option<Constant> {
        let ty = self.ty.filter(|&ty| matches!(ty, Type::I32 | Type::I64) && self.effects.is_pure())?;
        let bits = match self.role() {
            Role::Add | Role::Or | Role::Xor => 0,
            Role::Multiply => 1,
            Role::And => u64::MAX >> (u64::BITS - u8::BITS * ty.bytes()),
            _ => return None,
        };
        Constant::from_bits(ty, bits.into())
    }

    /// The name of its intrinsic or operation.
    pub fn name(&self) -> &'static str {
        self.intrinsic().map_or(self.op.name(), Intrinsic::name)
    }

    pub fn attribute_kinds(&self) -> &'static [OperandKind] {
        self.intrinsic().map_or(self.op.info().attributes, |intrinsic| intrinsic.info().operands)
    }

    pub fn names_local(&self) -> bool {
        self.attribute_kinds() == [OperandKind::Local]
    }

    /// For a call of any kind, the signature of what it calls. What works on a tag's values or on a list counts as a call.
    pub fn callee_signature<'a>(&self, decls: &'a Declarations) -> Option<&'a Signature> {
        Some(match self.op {
            SsaOp::Call | SsaOp::TryCall | SsaOp::TailCall => self.imm.callee().signature(decls),
            SsaOp::CallIndirect
            | SsaOp::TryCallIndirect
            | SsaOp::CallPtr
            | SsaOp::TailCallIndirect
            | SsaOp::VaArg => &decls.signatures[self.imm.id()],
            SsaOp::ExnNew => &decls.signatures[decls.tags[self.imm.id()].new],
            SsaOp::ExnValues => &decls.signatures[decls.tags[self.imm.id()].values],
            _ => return None,
        })
    }

    /// Whether its last result is what its callee has thrown.
    #[inline]
    pub fn catches(&self) -> bool {
        matches!(self.op, SsaOp::TryCall | SsaOp::TryCallIndirect)
    }

    /// The types of a call's results.
    pub fn call_results(&self, decls: &Declarations) -> impl Iterator<Item = Type> {
        let of_callee = self.callee_signature(decls).map_or(&[][..], |callee| &callee.results);
        of_callee.iter().copied().chain(self.catches().then_some(Type::Exn))
    }

    /// How many values an operation in a block's body gives.
    pub fn result_count(&self, decls: &Declarations) -> usize {
        match self.intrinsic() {
            Some(intrinsic) => intrinsic.info().results.len(),
            None => self.call_results(decls).count().max(self.ty.iter().len()),
        }
    }

    /// The types of the `result`s that follow it in a block's body.
    pub fn further_results(&self, decls: &Declarations) -> impl Iterator<Item = Type> {
        let of_intrinsic = self.intrinsic().map_or(&[][..], |intrinsic| intrinsic.info().results);
        of_intrinsic.iter().map(|ty| ty.or(Type::Bool)).chain(self.call_results(decls)).skip(1)
    }

    /// The effects of a call. Even a pure host function may fail.
    pub fn call_effects(&self, decls: &Declarations) -> Effects {
        let is_pure = self.op == SsaOp::Call && decls.functions[self.imm.callee().function].pure;
        if is_pure { Effects { traps: true, ..Effects::default() } } else { ANY_EFFECTS }
    }

    /// For a `switch`, the index of the edge that each case takes.
    pub fn cases(&self) -> List<u32> {
        List::new(self.imm.part(0), self.imm.part(1))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    /// In `Function::values`.
    pub params: List<Value>,
    /// In `Function::code`. The `result`s of an operation stand right after it.
    pub body: List<Value>,
    pub terminator: Value,
    pub edges: List<Edge>,
}

impl Default for Block {
    fn default() -> Block {
        Block {
            params: List::default(),
            body: List::default(),
            terminator: Value::NONE,
            edges: List::default(),
        }
    }
}

/// A way to another block. Two edges of one terminator may share a target, but never an argument list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub target: BlockId,
    /// In `Function::values`.
    pub args: List<Value>,
}

/// No edge leads to the entry block.
#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub nodes: IdVec<Value, Node>,
    pub blocks: IdVec<BlockId, Block>,
    pub values: Pool<Value>,
    pub code: Pool<Value>,
    pub edges: Pool<Edge>,
    pub cases: Pool<u32>,
    pub slots: IdVec<SlotId, StackSlot>,
    /// The variables that stay in memory, which few functions have. A backend need not clear them: the
    /// conversion from AIR assigns to each before it is read.
    pub locals: IdVec<LocalId, Type>,
    /// The blocks that are known to run seldom.
    pub rare: Vec<BlockId>,
    /// Sandboxed accesses that a test before their loop has found to lie within the memory.
    pub proven_inside: Vec<Value>,
    constants: FxHashMap<Constant, Value>,
    pool: ConstantPool,
}

impl Function {
    /// Empties it, keeping its buffers.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.blocks.clear();
        self.values.clear();
        self.code.clear();
        self.edges.clear();
        self.cases.clear();
        self.slots.clear();
        self.locals.clear();
        self.rare.clear();
        self.proven_inside.clear();
        // Clearing costs the map's capacity, which one large function must not charge to all that follow.
        if self.constants.capacity() > 64.max(8 * self.constants.len()) {
            self.constants = FxHashMap::default();
        }
        self.constants.clear();
        self.pool.clear();
    }

    #[inline]
    pub fn constant(&mut self, constant: Constant) -> Value {
        *self.constants.entry(constant).or_insert_with(|| {
            let Operand(imm, ty) = self.pool.operand(constant);
            self.nodes.add(Node { imm, ..Node::new(SsaOp::Const, Some(ty), BlockId::ENTRY) })
        })
    }

    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self.nodes[value].op == SsaOp::Const
    }

    /// The constant that a value is, of whatever type.
    #[inline]
    pub fn constant_of(&self, value: Value) -> Option<Constant> {
        let node = Some(&self.nodes[value]).filter(|node| node.op == SsaOp::Const)?;
        self.pool.get(Operand(node.imm, node.ty?))
    }

    /// The bits of a constant, unless it is wide.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        let node = &self.nodes[value];
        (node.op == SsaOp::Const && !node.ty?.is_wide()).then_some(node.imm.0)
    }

    /// The value of an integer or address that is constant, taken as signed.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        let unused = u64::BITS.checked_sub(u8::BITS * self.nodes[value].ty?.bytes())?;
        Some((self.bits(value)? << unused).cast_signed() >> unused)
    }

    /// The bits of a constant of any size.
    pub fn wide_bits(&self, value: Value) -> Option<u128> {
        self.constant_of(value).map(Constant::wide_bits)
    }

    /// The constants that take more than a word. A function that has none is not searched.
    pub fn wide_constants(&self) -> impl Iterator<Item = (Value, Constant)> {
        let searched = if self.pool.is_empty() { 0 } else { self.nodes.len() };
        let constants = self.nodes.ids().take(searched).filter_map(|it| Some((it, self.constant_of(it)?)));
        constants.filter(|(_, constant)| constant.ty.is_wide())
    }

    /// The type of a value that is used as an operand.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.nodes[value].ty.expect("only an operation with a result is an operand")
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        &self.values[self.nodes[value].args]
    }

    /// The operands of a node that is known to have `N`.
    #[inline]
    pub fn operands<const N: usize>(&self, value: Value) -> [Value; N] {
        let args = self.args(value);
        std::array::from_fn(|index| args[index])
    }

    /// The operands of `value`, if it applies `intrinsic`.
    #[inline]
    pub fn applies<const N: usize>(&self, value: Value, intrinsic: Intrinsic) -> Option<[Value; N]> {
        (self.nodes[value].intrinsic == intrinsic).then(|| self.operands(value))
    }

    /// Whether `any` stands for `ty` in this application.
    pub fn type_is(&self, value: Value, ty: Type) -> bool {
        self.nodes[value].ty.or_else(|| self.args(value).last().map(|&last| self.ty(last))) == Some(ty)
    }

    #[inline]
    pub fn params(&self, block: BlockId) -> &[Value] {
        &self.values[self.blocks[block].params]
    }

    #[inline]
    pub fn body(&self, block: BlockId) -> &[Value] {
        &self.code[self.blocks[block].body]
    }

    /// Each operation of a block's body, together with the `result`s that follow it.
    pub fn body_with_results(&self, block: BlockId) -> impl DoubleEndedIterator<Item = &[Value]> {
        self.body(block).chunk_by(|_, &next| self.nodes[next].op == SsaOp::Result)
    }

    #[inline]
    pub fn edges_from(&self, block: BlockId) -> &[Edge] {
        &self.edges[self.blocks[block].edges]
    }

    /// Whether the block has a terminator, and it is of this kind.
    #[inline]
    pub fn ends_in(&self, block: BlockId, op: SsaOp) -> bool {
        self.nodes.get(self.blocks[block].terminator).is_some_and(|terminator| terminator.op == op)
    }

    /// The exception, if the block ends by branching on whether one is null. Its second edge then leads to the handler.
    pub fn tested_exception(&self, block: BlockId) -> Option<Value> {
        if !self.ends_in(block, SsaOp::Branch) {
            return None;
        }
        let [condition] = self.operands(self.blocks[block].terminator);
        self.applies(condition, Intrinsic::EXN_IS_NULL).map(|[exception]| exception)
    }

    /// The block's body, then its terminator.
    #[inline]
    pub fn operations(&self, block: BlockId) -> impl Iterator<Item = Value> {
        let Block { body, terminator, .. } = self.blocks[block];
        self.code[body].iter().copied().chain((terminator != Value::NONE).then_some(terminator))
    }

    /// What `any` stands for in an application: the type of what it names, or else of its first operand.
    pub fn any_type(&self, value: Value, decls: &Declarations) -> Type {
        let node = &self.nodes[value];
        let named = node.attribute_kinds().first().and_then(|&kind| match kind {
            OperandKind::Local => Some(self.locals[node.imm.id()]),
            _ => decls.type_of(kind, node.imm),
        });
        named.or_else(|| self.nodes[*self.args(value).first()?].ty).unwrap_or(Type::Bool)
    }

    /// The arguments of the edge at this place in `edges`.
    #[inline]
    pub fn edge_args(&self, edge: usize) -> &[Value] {
        &self.values[self.edges.items[edge].args]
    }

    /// Which of its edges a `branch` or `switch` takes when its operand has these bits.
    pub fn edge_taken(&self, terminator: Value, bits: u64) -> usize {
        match &self.nodes[terminator] {
            Node { op: SsaOp::Branch, .. } => usize::from(bits == 0),
            switch => self.cases[switch.cases()].get(bits as usize).map_or(0, |&edge| edge as usize),
        }
    }

    /// The bits of a node's results, if they can be computed now from the constants that `actual` gives for its
    /// operands.
    pub fn fold(&self, value: Value, actual: impl Fn(Value) -> Value) -> Option<Slots> {
        let node = Some(&self.nodes[value]).filter(|node| node.op == SsaOp::Intrinsic)?;
        let mut arguments = Slots::new();
        for &operand in &self.values[node.args] {
            arguments.extend(self.constant_of(actual(operand))?.words());
        }
        node.intrinsic.fold(node.imm.0, &arguments)?.ok()
    }

    /// Makes `flow` describe this function.
    pub fn analyze(&self, flow: &mut Flow) {
        flow.graph.clear();
        for block in self.blocks.iter() {
            flow.graph.add(self.edges[block.edges].iter().map(|edge| edge.target));
        }
        flow.analyze();
    }
}
