//! Puts the [fast paths](FastPath) of intrinsics before their calls.
//!
//! [`insert`] requires the reachable blocks, and leaves work for another run of all the passes. The paths compute on the
//! two words of a decimal, so a decimal that crosses an edge goes as its words, and is joined again behind it. The passes
//! cancel each join against the uses that take it apart. A decimal is then whole only for a call, and [`join_at_calls`]
//! moves the remaining joins there. That requires the exact flow, and leaves the old joins for `dead`.

use super::known_text::Comparison;
use crate::air::{BlockId, Declarations};
use crate::base::Flow;
use crate::catalog::{FastPath, FastStep, Intrinsic, SsaOp, Term, Type};
use crate::diag::Pos;
use crate::ssa::{Block, Function, Node, Value};

fn paths_of(node: &Node) -> &'static [FastPath] {
    node.intrinsic().map_or(&[], |intrinsic| intrinsic.info().fast_paths)
}

/// Returns whether any operation in `blocks` has a fast path.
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
        let mut out = Writer { function, block: original, pos: Pos::NONE };
        out.function.set_body(original, &[]);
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
        for place in edges.range() {
            let passed = out.function.edge_args(place).to_vec();
            let args = out.split(&passed);
            out.function.edges.items[place].args = out.function.values.add(args);
        }
        out.function.adopt_end(out.block, terminator, edges);
    }
    true
}

/// Gives each remaining call joins of its own, so that the fast paths before it need make none. Notes its block as rare
/// if another way still leads to where it goes next.
pub(super) fn join_at_calls(function: &mut Function, flow: &Flow) {
    for &block in &flow.order {
        let is_call = |function: &Function, value: Value| !paths_of(&function.nodes[value]).is_empty();
        if !function.body(block).iter().any(|&value| is_call(function, value)) {
            continue;
        }
        if let &[next] = flow.graph.successors(block)
            && flow.idom(next) != block
            && !flow.dominates(next, block)
        {
            function.rare.push(block);
        }
        let mut body = Vec::new();
        for place in function.blocks[block].body.range() {
            let value = function.code.items[place];
            if is_call(function, value) {
                body.extend(function.nodes[value].args.range().filter_map(|at| rejoin(function, block, at)));
            }
            body.push(value);
        }
        function.set_body(block, &body);
    }
}

/// If the operand at this place in `values` is a join, replaces it by a copy for `block`, and gives that.
fn rejoin(function: &mut Function, block: BlockId, place: usize) -> Option<Value> {
    let operand = function.values.items[place];
    let words: [Value; 2] = function.applies(operand, Intrinsic::DEC_JOIN)?;
    let join = Node { block, args: function.values.add(words), ..function.nodes[operand] };
    function.values.items[place] = function.nodes.add(join);
    Some(function.values.items[place])
}

/// Writes one block after another.
pub(super) struct Writer<'a> {
    pub function: &'a mut Function,
    pub block: BlockId,
    /// That of the operation at hand, which all that is written for it gets.
    pos: Pos,
}

impl Writer<'_> {
    fn list(&mut self, value: Value) {
        self.function.append(self.block, [value]);
    }

    fn node(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Node {
        Node { pos: self.pos, ..self.function.application(self.block, intrinsic, operands) }
    }

    pub fn apply(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        let node = self.node(intrinsic, operands);
        self.function.push(self.block, node)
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

    /// Makes these values what the block is entered with. A decimal becomes the join of two parameters.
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

    /// The arguments for a block that [receives](Writer::receive) these values.
    fn split(&mut self, values: &[Value]) -> Vec<Value> {
        let mut args = Vec::new();
        for &value in values {
            if self.function.ty(value) == Type::Dec {
                args.extend(
                    [Intrinsic::DEC_HEAD, Intrinsic::DEC_DIGITS].map(|word| self.apply(word, &[value])),
                );
            } else {
                args.push(value);
            }
        }
        args
    }

    /// Ends the block. Its edges pass no decimal.
    pub fn end(&mut self, op: SsaOp, operands: &[Value], edges: &[(BlockId, &[Value])]) {
        let terminator = self.function.end(self.block, op, operands, edges);
        self.function.nodes[terminator].pos = self.pos;
    }

    /// Ends the block by a jump to one that receives `value`.
    pub fn jump(&mut self, target: BlockId, value: Value) {
        let args = self.split(&[value]);
        self.end(SsaOp::Jump, &[], &[(target, &args)]);
    }

    /// Writes each path and then the operation itself, and goes on in the block where they meet.
    fn branch_around(&mut self, value: Value, paths: &[FastPath]) {
        let (arguments, after) = (self.function.args(value).to_vec(), self.function.add_block());
        for path in paths {
            // Code is laid out by the numbers of its blocks, so those of the path itself come first.
            let guards = path.steps.iter().filter(|step| matches!(step, FastStep::If(_)));
            let mut onward = Vec::from_iter(guards.map(|_| self.function.add_block())).into_iter();
            let (mut variables, otherwise) = (arguments.clone(), self.function.add_block());
            for step in path.steps {
                match step {
                    FastStep::Let(term) => variables.push(self.term(term, &variables)),
                    FastStep::If(term) => {
                        let holds = self.term(term, &variables);
                        let next = onward.next().expect("each guard has one");
                        self.end(SsaOp::Branch, &[holds], &[(next, &[]), (otherwise, &[])]);
                        self.block = next;
                    }
                }
            }
            let result = self.term(&path.result, &variables);
            self.jump(after, result);
            self.block = otherwise;
        }
        let result = self.apply(self.function.nodes[value].intrinsic, &arguments);
        self.jump(after, result);
        self.block = after;
        self.receive(&[value]);
    }
}
