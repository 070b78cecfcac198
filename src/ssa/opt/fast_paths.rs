//! Puts the [fast paths](FastPath) of intrinsics before their calls.
//!
//! Those paths compute on the two words of a decimal. So a decimal that crosses an edge goes as its words, and is
//! joined again behind it. Once the optimizer has cancelled each join against the uses that take it apart, a decimal is
//! whole only for a call, and [`join_at_calls`] moves what is left there.

use super::known_text::Comparison;
use crate::air::{BlockId, Declarations};
use crate::base::Flow;
use crate::catalog::{FastPath, FastStep, Intrinsic, SsaOp, Term, Type};
use crate::diag::Pos;
use crate::ssa::{Block, Edge, Function, Node, Value};

fn paths_of(node: &Node) -> &'static [FastPath] {
    node.intrinsic().map_or(&[], |intrinsic| intrinsic.info().fast_paths)
}

/// Tells whether the function has any. `blocks` are those that can be reached.
pub(super) fn insert(function: &mut Function, blocks: &[BlockId], decls: &Declarations) -> bool {
    let has_paths = |value: Value| {
        !paths_of(&function.nodes[value]).is_empty() || Comparison::of(function, value, decls).is_some()
    };
    if !blocks.iter().any(|&block| function.operations(block).any(has_paths)) {
        return false;
    }
    for &original in blocks {
        let Block { params, body, terminator, edges } = function.blocks[original];
        let (params, body) = (function.values[params].to_vec(), function.code[body].to_vec());
        let mut out = Writer { function, block: original, body: Vec::new(), pos: Pos::NONE };
        if original != BlockId::ENTRY {
            out.receive(&params);
        }
        for value in body {
            out.pos = out.function.nodes[value].pos;
            match (Comparison::of(out.function, value, decls), paths_of(&out.function.nodes[value])) {
                (Some(comparison), _) => comparison.write(&mut out, value),
                (None, []) => out.list(value),
                (None, paths) => out.branch_around(value, paths),
            }
        }
        let edges = out.function.edges[edges].to_vec();
        let edges = edges.iter().map(|edge| (edge.target, out.function.values[edge.args].to_vec())).collect();
        out.end(terminator, edges);
    }
    true
}

/// Gives each remaining call joins of its own, so that the fast paths before it need make none. Notes its block as rare
/// if that is still a way around them.
pub(super) fn join_at_calls(function: &mut Function, flow: &Flow) {
    for &block in &flow.order {
        let is_detour = matches!(flow.graph.successors(block), &[next] if flow.idom(next) != block && !flow.dominates(next, block));
        let mut body = Vec::new();
        for at in function.blocks[block].body.range() {
            let value = function.code.items[at];
            let is_call = !paths_of(&function.nodes[value]).is_empty();
            function.rare.extend((is_call && is_detour).then_some(block));
            for place in function.nodes[value].args.range().filter(|_| is_call) {
                let argument = function.values.items[place];
                if let Some(words) = function.applies::<2>(argument, Intrinsic::DEC_JOIN) {
                    let join = Node { block, args: function.values.add(words), ..function.nodes[argument] };
                    function.values.items[place] = function.nodes.add(join);
                    body.push(function.values.items[place]);
                }
            }
            body.push(value);
        }
        function.set_body(block, &body);
    }
}

/// Writes one block after another.
pub(super) struct Writer<'a> {
    pub function: &'a mut Function,
    pub block: BlockId,
    body: Vec<Value>,
    pos: Pos,
}

impl Writer<'_> {
    fn list(&mut self, value: Value) {
        self.function.nodes[value].block = self.block;
        self.body.push(value);
    }

    fn node(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Node {
        Node { pos: self.pos, ..self.function.application(self.block, intrinsic, operands) }
    }

    pub fn apply(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        let node = self.node(intrinsic, operands);
        let value = self.function.nodes.add(node);
        self.list(value);
        value
    }

    fn term(&mut self, term: &Term, variables: &[Value]) -> Value {
        match *term {
            Term::Variable(index) => variables[index],
            Term::Constant(constant) => self.function.constant(constant),
            Term::Apply(intrinsic, operands) => {
                let operands = Vec::from_iter(operands.iter().map(|operand| self.term(operand, variables)));
                self.apply(intrinsic, &operands)
            }
        }
    }

    /// Makes these values what the block is entered with.
    pub fn receive(&mut self, values: &[Value]) {
        let mut params = Vec::new();
        for &value in values {
            let ty = self.function.ty(value);
            if ty == Type::Dec {
                let word = Node::new(SsaOp::Param, Some(Type::I64), self.block);
                let words = [word; 2].map(|word| self.function.nodes.add(word));
                self.function.nodes[value] = self.node(Intrinsic::DEC_JOIN, &words);
                self.list(value);
                params.extend(words);
            } else {
                self.function.nodes[value] = Node::new(SsaOp::Param, Some(ty), self.block);
                params.push(value);
            }
        }
        self.function.blocks[self.block].params = self.function.values.add(params);
    }

    /// Ends the block. Each edge passes what [`Writer::receive`] expects.
    fn end(&mut self, terminator: Value, edges: Vec<(BlockId, Vec<Value>)>) {
        let mut passing = Vec::new();
        for (target, values) in edges {
            let mut args = Vec::new();
            for value in values {
                match self.function.ty(value) {
                    Type::Dec => args.extend(
                        [Intrinsic::DEC_HEAD, Intrinsic::DEC_DIGITS].map(|it| self.apply(it, &[value])),
                    ),
                    _ => args.push(value),
                }
            }
            passing.push(Edge { target, args: self.function.values.add(args) });
        }
        let Function { nodes, blocks, code, edges, .. } = &mut *self.function;
        nodes[terminator].block = self.block;
        let (body, edges) = (code.add(self.body.drain(..)), edges.add(passing));
        blocks[self.block] = Block { body, terminator, edges, ..blocks[self.block] };
    }

    pub fn end_with(&mut self, op: SsaOp, operand: Option<Value>, edges: Vec<(BlockId, Vec<Value>)>) {
        let args = self.function.values.add(operand);
        let terminator =
            self.function.nodes.add(Node { args, pos: self.pos, ..Node::new(op, None, self.block) });
        self.end(terminator, edges);
    }

    /// Writes each path and then the operation itself, and goes on in the block where they meet.
    fn branch_around(&mut self, value: Value, paths: &[FastPath]) {
        let (arguments, after) =
            (self.function.args(value).to_vec(), self.function.blocks.add(Block::default()));
        for path in paths {
            // Code is laid out by the numbers of its blocks, so those of the path itself come first.
            let guards = path.steps.iter().filter(|step| matches!(step, FastStep::If(_)));
            let mut onward =
                Vec::from_iter(guards.map(|_| self.function.blocks.add(Block::default()))).into_iter();
            let (mut variables, otherwise) = (arguments.clone(), self.function.blocks.add(Block::default()));
            for step in path.steps {
                match step {
                    FastStep::Let(term) => variables.push(self.term(term, &variables)),
                    FastStep::If(term) => {
                        let (holds, next) =
                            (self.term(term, &variables), onward.next().expect("each guard has one"));
                        self.end_with(SsaOp::Branch, Some(holds), vec![(next, vec![]), (otherwise, vec![])]);
                        self.block = next;
                    }
                }
            }
            let result = self.term(&path.result, &variables);
            self.end_with(SsaOp::Jump, None, vec![(after, vec![result])]);
            self.block = otherwise;
        }
        let result = self.apply(self.function.nodes[value].intrinsic, &arguments);
        self.end_with(SsaOp::Jump, None, vec![(after, vec![result])]);
        self.block = after;
        self.receive(&[value]);
    }
}
