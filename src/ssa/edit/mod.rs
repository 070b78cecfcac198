//! Changing SSA from another crate.
//!
//! A pass reads the function as it was, while its [`Editor`] collects the changes. They take effect together, in time
//! linear in the function, and only if the verifier accepts the result. So every `Module` is valid, whatever a pass does.

mod finish;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Edge, Function, Graph, Module, Node, Value, ValueId};
use crate::air::passes::{Settings, Stage};
use crate::air::{Attribute, BlockId, Declarations, Imm, Sizes, check_operands};
use crate::base::List;
use crate::catalog::{Constant, Intrinsic, SsaOp, Type};
use crate::diag::{Code, Diagnostic, Diagnostics, Pos};
use crate::route::{Run, blame};

type Checked<T = ()> = Result<T, Diagnostic>;

/// A line of the function's listing.
#[derive(Clone, Copy)]
enum Line {
    Label(BlockId),
    Operation(Value),
    Terminator(Value, List<Edge>),
}

/// The changes to one function. It writes at a cursor, which starts before the first operation.
pub struct Editor<'a> {
    graph: &'a Graph<'a>,
    decls: &'a mut Arc<Declarations>,
    /// The function with the new nodes and blocks, which no block lists yet.
    draft: Function,
    /// What is written before each operation of the graph.
    written: FxHashMap<Value, Vec<Line>>,
    cursor: Value,
    pos: Pos,
    added_params: FxHashMap<BlockId, Vec<Value>>,
    replacements: FxHashMap<Value, Value>,
    removed: FxHashSet<Value>,
}

crate::base::opaque_debug!(Editor<'a>);

impl Module {
    /// A pass that changes the module in place, by [`Module::edit`]. The policy checks the result.
    pub fn pass(
        name: &'static str,
        change: impl Fn(&mut Module, &mut Run<Settings>) -> Result<(), Diagnostics> + Send + Sync + 'static,
    ) -> Stage {
        Stage::pass(name, move |mut module: Module, run| {
            change(&mut module, run).map(|()| module).map_err(|errors| blame(errors, Some(name)))
        })
    }

    /// Lets `change` edit each function that has code, and verifies the results. If either fails, the module stays as
    /// it was.
    pub fn edit(
        &mut self,
        mut change: impl FnMut(&Graph, &mut Editor) -> Checked,
    ) -> Result<(), Diagnostics> {
        let mut edited = Module { decls: self.decls.clone(), functions: Default::default() };
        for id in self.functions.ids() {
            let Some(graph) = self.graph(id) else {
                edited.functions.push(Function::default());
                continue;
            };
            let mut editor = Editor::new(&graph, &mut edited.decls);
            change(&graph, &mut editor)?;
            edited.functions.push(editor.finish()?);
        }
        edited.verify()?;
        *self = edited;
        Ok(())
    }
}

impl<'a> Editor<'a> {
    fn new(graph: &'a Graph<'a>, decls: &'a mut Arc<Declarations>) -> Editor<'a> {
        let first = graph.operations().next().expect("the entry has a terminator");
        Editor {
            graph,
            decls,
            draft: graph.function.clone(),
            written: graph.operations().map(|operation| (operation.id().1, Vec::new())).collect(),
            cursor: first.id().1,
            pos: first.pos(),
            added_params: Default::default(),
            replacements: Default::default(),
            removed: Default::default(),
        }
    }

    /// Moves the cursor to just before an operation of the graph. What is written there takes its position.
    pub fn before(&mut self, operation: ValueId) -> Checked<&mut Self> {
        self.cursor = self.listed(operation)?;
        self.pos = self.draft.nodes[self.cursor].pos;
        Ok(self)
    }

    /// A constant. It belongs to no block.
    pub fn constant(&mut self, constant: impl Into<Constant>) -> ValueId {
        ValueId(self.graph.id, self.draft.constant(constant.into()))
    }

    /// Writes an intrinsic, and returns its results.
    pub fn apply(
        &mut self,
        intrinsic: Intrinsic,
        attributes: &[Attribute],
        operands: &[ValueId],
    ) -> Checked<Vec<ValueId>> {
        let node = Node::apply(intrinsic, Type::Bool, List::default(), BlockId::ENTRY);
        let value = self.node(node, attributes, operands)?;
        let any = self.draft.any_type(value, self.decls);
        self.draft.nodes[value].ty = intrinsic.info().results.first().map(|result| result.or(any));
        Ok(self.write_with_results(value))
    }

    /// Writes `addr`, a call, or what else takes a list of arguments, and returns its results.
    pub fn add(
        &mut self,
        op: SsaOp,
        attributes: &[Attribute],
        operands: &[ValueId],
    ) -> Checked<Vec<ValueId>> {
        if !op.info().spelled || op.info().edges.is_some() {
            return Err(self.error(Code::Misplaced, format!("`add` cannot write `{op}`")));
        }
        let value = self.node(Node::new(op, None, BlockId::ENTRY), attributes, operands)?;
        let node = &mut self.draft.nodes[value];
        node.ty = if op == SsaOp::Addr { Some(Type::Ptr) } else { node.call_results(self.decls).next() };
        Ok(self.write_with_results(value))
    }

    /// Ends the block at the cursor. Each edge is a block and what it passes there. What follows the cursor needs a
    /// [`place`](Self::place), unless it is removed.
    pub fn terminate(
        &mut self,
        op: SsaOp,
        attributes: &[Attribute],
        operands: &[ValueId],
        edges: &[(BlockId, &[ValueId])],
    ) -> Checked {
        if op.info().edges.is_none() {
            return Err(self.error(Code::BadTerminator, format!("`{op}` is no terminator")));
        }
        let value = self.node(Node::new(op, None, BlockId::ENTRY), attributes, operands)?;
        let edge = |&(target, args)| Ok(Edge { target: self.known(target)?, args: self.list(args)? });
        let edges = edges.iter().map(edge).collect::<Checked<Vec<_>>>()?;
        let edges = self.draft.edges.add(edges);
        self.write(Line::Terminator(value, edges));
        Ok(())
    }

    /// Makes a block, to [`place`](Self::place) once.
    pub fn block(&mut self) -> BlockId {
        self.draft.blocks.add(Block::default())
    }

    /// Starts a new block at the cursor, where a terminator has just been written.
    pub fn place(&mut self, block: BlockId) -> Checked {
        self.write(Line::Label(self.known(block)?));
        Ok(())
    }

    /// Gives a block one more parameter.
    pub fn param(&mut self, block: BlockId, ty: Type) -> Checked<ValueId> {
        let param = self.draft.nodes.add(Node::new(SsaOp::Param, Some(ty), self.known(block)?));
        self.added_params.entry(block).or_default().push(param);
        Ok(ValueId(self.graph.id, param))
    }

    /// Has every use of `value`, old or new, use `by` instead. The operation stays until it is removed.
    pub fn replace(&mut self, value: ValueId, by: ValueId) -> Checked {
        let (value, by) = (self.operand(value)?, self.operand(by)?);
        let [old, new] = [value, by].map(|it| self.draft.ty(it));
        if old != new {
            return Err(
                self.error(Code::SsaOperand, format!("a value of type {new} cannot replace one of {old}"))
            );
        } else if self.replacements.contains_key(&value) {
            return Err(self.error(Code::DuplicateValue, "a value is replaced twice"));
        }
        let by = self.resolve(by);
        if by != value {
            self.replacements.insert(value, by);
        }
        Ok(())
    }

    /// Removes an operation of the graph, with its results. A terminator's block needs another.
    pub fn remove(&mut self, operation: ValueId) -> Checked {
        self.removed.insert(self.listed(operation)?);
        Ok(())
    }

    fn error(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(code, message).at(self.pos)
    }

    fn listed(&self, ValueId(function, value): ValueId) -> Checked<Value> {
        let is_listed = function == self.graph.id && self.written.contains_key(&value);
        let error = || self.error(Code::Misplaced, "the value is not among the operations of this graph");
        is_listed.then_some(value).ok_or_else(error)
    }

    fn known(&self, block: BlockId) -> Checked<BlockId> {
        let error = || self.error(Code::BadTarget, "the block is not one of this function");
        self.draft.blocks.get(block).map(|_| block).ok_or_else(error)
    }

    fn operand(&self, ValueId(function, value): ValueId) -> Checked<Value> {
        match self.draft.nodes.get(value).filter(|_| function == self.graph.id) {
            Some(Node { ty: Some(_), .. }) => Ok(value),
            Some(node) => {
                Err(self.error(Code::SsaOperand, format!("`{}` has no result to use", node.name())))
            }
            None => Err(self.error(Code::SsaOperand, "the value is not one of this function")),
        }
    }

    fn list(&mut self, values: &[ValueId]) -> Checked<List<Value>> {
        let values = values.iter().map(|&value| self.operand(value)).collect::<Checked<Vec<_>>>()?;
        Ok(self.draft.values.add(values))
    }

    /// Adds `node`, with its attributes, operands and effects. Attributes cannot wait for the verifier: passes read
    /// those of nodes that no block lists.
    fn node(&mut self, node: Node, attributes: &[Attribute], operands: &[ValueId]) -> Checked<Value> {
        let imm = self.pack(&node, attributes).map_err(|cause| self.error(Code::SsaAttribute, cause))?;
        let mut node = Node { imm, args: self.list(operands)?, pos: self.pos, ..node };
        if node.callee_signature(self.decls).is_some() {
            node.effects = node.call_effects(self.decls);
        }
        Ok(self.draft.nodes.add(node))
    }

    fn pack(&mut self, node: &Node, attributes: &[Attribute]) -> Result<Imm, String> {
        if let (SsaOp::Switch, [Attribute::Cases(cases)]) = (node.op, attributes) {
            return Ok(self.draft.add_cases(cases.iter().copied()));
        }
        let (name, kinds) = (node.name(), node.attribute_kinds());
        let intern = |text: &str| Arc::make_mut(self.decls).strings.add(text.to_owned());
        let imm = Attribute::pack(name, kinds, attributes, intern).map_err(|error| error.message)?;
        let sizes = Sizes { locals: self.draft.locals.len(), slots: self.draft.slots.len(), labels: 0 };
        check_operands(self.decls, &sizes, &[], kinds, imm).map_err(|cause| format!("`{name}` {cause}"))?;
        Ok(imm)
    }

    fn write(&mut self, line: Line) {
        self.written.entry(self.cursor).or_default().push(line);
    }

    fn write_with_results(&mut self, value: Value) -> Vec<ValueId> {
        let (node, mut values) = (self.draft.nodes[value], vec![value]);
        for ty in node.further_results(self.decls) {
            let result = self.draft.result(value, values.len(), ty);
            values.push(self.draft.nodes.add(result));
        }
        values.iter().for_each(|&value| self.write(Line::Operation(value)));
        if node.ty.is_none() {
            return Vec::new();
        }
        values.into_iter().map(|value| ValueId(self.graph.id, value)).collect()
    }

    /// The value that stands for `value` after all replacements. Each step halves the chain, for the next call.
    fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(&next) = self.replacements.get(&value) {
            let later = self.replacements.get(&next).copied().unwrap_or(next);
            self.replacements.insert(value, later);
            value = later;
        }
        value
    }
}
