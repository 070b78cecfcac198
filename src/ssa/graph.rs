//! One function as passes and backends of other crates read it.

use rustc_hash::FxHashMap;

use super::{Function, Module, Node, Value, to_air};
use crate::air::{Attribute, BlockId, Declarations, FunctionId, Inst, LocalId, SlotId, StackSlot};
use crate::base::Flow;
use crate::catalog::{Constant, Effects, Intrinsic, OperandKind, SsaOp, Type};
use crate::diag::Pos;

/// Names an [`Operation`], and its first result if it has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(pub(super) FunctionId, pub(super) Value);

/// The blocks of a verified function that its entry can reach.
pub struct Graph<'a> {
    pub(super) id: FunctionId,
    pub(super) function: &'a Function,
    pub(super) flow: Flow,
    decls: &'a Declarations,
    /// The results after the first, of the operations that have several.
    further: FxHashMap<Value, Vec<Value>>,
}

/// A block of a [`Graph`].
#[derive(Clone, Copy)]
pub struct BasicBlock<'a> {
    graph: &'a Graph<'a>,
    id: BlockId,
}

/// An operation of a [`Graph`]. Constants, parameters and further results are operations too.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    graph: &'a Graph<'a>,
    value: Value,
}

crate::base::opaque_debug!(Graph<'a>, BasicBlock<'a>, Operation<'a>);

impl Module {
    /// The code of a function, unless that is an import or not this module's.
    pub fn graph(&self, id: FunctionId) -> Option<Graph<'_>> {
        let function = self.functions.get(id).filter(|_| !self.decls.is_import(id))?;
        let (mut flow, mut further) = (Flow::default(), FxHashMap::<_, Vec<_>>::default());
        function.analyze(&mut flow);
        let listed = flow.order.iter().flat_map(|&block| function.operations(block));
        for result in listed.filter(|&value| function.nodes[value].op == SsaOp::Result) {
            further.entry(function.args(result)[0]).or_default().push(result);
        }
        Some(Graph { id, function, flow, decls: &self.decls, further })
    }
}

impl Graph<'_> {
    /// The function that it is the code of.
    pub fn function(&self) -> FunctionId {
        self.id
    }

    /// What its module declares.
    pub fn declarations(&self) -> &Declarations {
        self.decls
    }

    /// The entry, and then each block after those that dominate it. A loop's blocks stand together.
    pub fn blocks(&self) -> impl Iterator<Item = BasicBlock<'_>> {
        self.flow.order.iter().map(|&id| BasicBlock { graph: self, id })
    }

    /// The body and then the terminator of each block, in that order.
    pub fn operations(&self) -> impl Iterator<Item = Operation<'_>> {
        self.blocks().flat_map(|block| block.body().chain([block.terminator()]))
    }

    /// The variables that have not become values, which few functions have. Each starts as zero.
    pub fn locals(&self) -> impl Iterator<Item = (LocalId, Type)> {
        self.function.locals.entries().map(|(local, &ty)| (local, ty))
    }

    /// Its stack memory.
    pub fn slots(&self) -> impl Iterator<Item = (SlotId, &StackSlot)> {
        self.function.slots.entries()
    }

    fn view<'a>(&'a self, values: &'a [Value]) -> impl Iterator<Item = Operation<'a>> {
        values.iter().map(|&value| Operation { graph: self, value })
    }
}

impl<'a> BasicBlock<'a> {
    /// Its id.
    pub fn id(self) -> BlockId {
        self.id
    }

    /// Its parameters. The entry's are the function's.
    pub fn params(self) -> Vec<Operation<'a>> {
        self.graph.view(self.graph.function.params(self.id)).collect()
    }

    /// What it does before its terminator. [`Operation::results`] has the further results of each.
    pub fn body(self) -> impl Iterator<Item = Operation<'a>> {
        self.graph.view(self.graph.function.body(self.id)).filter(|it| it.op() != SsaOp::Result)
    }

    /// The operation that leaves it.
    pub fn terminator(self) -> Operation<'a> {
        Operation { graph: self.graph, value: self.graph.function.blocks[self.id].terminator }
    }

    /// Where each edge of its terminator leads, and what it passes to the parameters there.
    pub fn edges(self) -> impl Iterator<Item = (BasicBlock<'a>, Vec<Operation<'a>>)> {
        let (graph, function) = (self.graph, self.graph.function);
        function.edges_from(self.id).iter().map(move |edge| {
            (BasicBlock { graph, id: edge.target }, graph.view(&function.values[edge.args]).collect())
        })
    }

    /// The nearest block that every path to it passes. The entry has none.
    pub fn dominator(self) -> Option<BasicBlock<'a>> {
        (self.id != BlockId::ENTRY).then(|| BasicBlock { id: self.graph.flow.idom(self.id), ..self })
    }
}

impl<'a> Operation<'a> {
    fn node(self) -> &'a Node {
        &self.graph.function.nodes[self.value]
    }

    /// Its id, by which an [`Editor`](super::Editor) knows it.
    pub fn id(self) -> ValueId {
        ValueId(self.graph.id, self.value)
    }

    /// Its kind.
    pub fn op(self) -> SsaOp {
        self.node().op
    }

    /// The intrinsic that it applies.
    pub fn intrinsic(self) -> Option<Intrinsic> {
        self.node().intrinsic()
    }

    /// The constant that it is.
    pub fn constant(self) -> Option<Constant> {
        self.graph.function.constant_of(self.value)
    }

    /// The type of its first result.
    pub fn ty(self) -> Option<Type> {
        self.node().ty
    }

    /// The values that it takes.
    pub fn operands(self) -> Vec<Operation<'a>> {
        self.graph.view(self.graph.function.args(self.value)).collect()
    }

    /// The values that it gives, of which the first is itself.
    pub fn results(self) -> Vec<Operation<'a>> {
        let further = self.graph.further.get(&self.value).map_or(&[][..], Vec::as_slice);
        self.ty().map(|_| self).into_iter().chain(self.graph.view(further)).collect()
    }

    /// Its attributes, in the order of its descriptor.
    pub fn attributes(self) -> Vec<Attribute<'a>> {
        let (node, kinds) = (self.node(), self.node().attribute_kinds());
        let attribute = |index| match kinds[index] {
            OperandKind::Constant => self.constant().map(Attribute::Constant),
            OperandKind::Labels => Some(Attribute::Cases(&self.graph.function.cases[node.cases()])),
            _ => Attribute::unpack(kinds, node.imm, index, self.graph.decls),
        };
        (0..kinds.len()).map_while(attribute).collect()
    }

    /// What it does besides computing its results.
    pub fn effects(self) -> Effects {
        self.node().effects
    }

    /// Where it came from.
    pub fn pos(self) -> Pos {
        self.node().pos
    }

    /// The AIR instruction that does the same to its operands. Constants, parameters, further results and
    /// terminators with edges have none, and nor has a call that catches.
    pub fn inst(self) -> Option<Inst> {
        let Node { op, intrinsic, imm, pos, .. } = *self.node();
        let ty = self.graph.function.any_type(self.value, self.graph.decls);
        let opcode = to_air::opcode(op).filter(|_| !self.node().catches())?;
        Some(Inst { opcode, ty, intrinsic, pos, imm })
    }
}
