//! Changing a function: its blocks, parameters, operations and terminators.

use super::function::ANY_EFFECTS;
use super::{Block, Edge, Function, Node, Value};
use crate::air::{BlockId, Declarations, FunctionId, Imm};
use crate::base::List;
use crate::catalog::{Constant, Intrinsic, SsaOp, Term, Type, TypeSpec};

impl Function {
    /// A function that calls `callee` with its own arguments, and returns the results.
    pub fn forwarding(decls: &Declarations, callee: FunctionId) -> Function {
        let (signature, pos) = (decls.signature_of(callee), decls.functions[callee].pos);
        let mut out = Function::default();
        let entry = out.add_block();
        let params = out.add_params(entry, &signature.params);
        let call = Node::new(SsaOp::Call, signature.results.first().copied(), entry);
        let (args, imm) = (out.values.add(params), Imm::pair(callee.0, 0));
        let call = out.push(entry, Node { args, imm, pos, effects: ANY_EFFECTS, ..call });
        for (index, &ty) in signature.results.iter().enumerate().skip(1) {
            out.push_result(call, index, ty);
        }
        let results = out.body(entry)[..signature.results.len()].to_vec();
        let exit = out.end(entry, SsaOp::Return, &results, &[]);
        out.nodes[exit].pos = pos;
        out
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.add(Block::default())
    }

    /// Gives a block one more parameter. The edges to it are the caller's to mend.
    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let param = self.nodes.add(Node::new(SsaOp::Param, Some(ty), block));
        self.append_params(block, &[param]);
        param
    }

    /// The same for several.
    pub fn add_params(&mut self, block: BlockId, types: &[Type]) -> Vec<Value> {
        let params =
            Vec::from_iter(types.iter().map(|&ty| self.nodes.add(Node::new(SsaOp::Param, Some(ty), block))));
        self.append_params(block, &params);
        params
    }

    /// Lists `param` nodes after those that a block has.
    pub fn append_params(&mut self, block: BlockId, params: &[Value]) {
        self.blocks[block].params = self.extended(self.blocks[block].params, params);
    }

    /// Has the edge at this place in `edges` pass more arguments.
    pub fn append_args(&mut self, edge: usize, args: &[Value]) {
        self.edges.items[edge].args = self.extended(self.edges.items[edge].args, args);
    }

    fn extended(&mut self, list: List<Value>, more: &[Value]) -> List<Value> {
        let start = self.values.items.len();
        self.values.items.extend_from_within(list.range());
        self.values.items.extend(more);
        self.values.since(start)
    }

    /// Stores the cases of a `switch`, and gives its attribute.
    pub fn add_cases(&mut self, cases: impl IntoIterator<Item = u32>) -> Imm {
        let cases = self.cases.add(cases);
        Imm::pair(cases.range().start as u32, cases.len() as u32)
    }

    /// The integer or address of this type that has the low bits of `value`.
    pub fn integer(&mut self, ty: Type, value: i64) -> Value {
        let mask = u64::MAX >> (u64::BITS - u8::BITS * ty.bytes());
        self.constant(Constant::new(ty, value.cast_unsigned() & mask))
    }

    /// An application of an intrinsic, which no block lists yet.
    pub fn application(&mut self, block: BlockId, intrinsic: Intrinsic, operands: &[Value]) -> Node {
        let mut params = intrinsic.info().params.iter().zip(operands);
        let open = params.find(|&(&spec, _)| spec == TypeSpec::Any);
        let any = open.map_or(Type::Bool, |(_, &operand)| self.ty(operand));
        Node::apply(intrinsic, any, self.values.add(operands.iter().copied()), block)
    }

    /// The node for result `index` of an operation, which must be listed in its place after that.
    pub fn result(&mut self, of: Value, index: usize, ty: Type) -> Node {
        let (args, block) = (self.values.add([of]), self.nodes[of].block);
        Node { args, imm: Imm(index as u64), ..Node::new(SsaOp::Result, Some(ty), block) }
    }

    /// Replaces a block's body, in place if there is room.
    pub fn set_body(&mut self, block: BlockId, values: &[Value]) {
        let body = &mut self.blocks[block].body;
        if values.len() <= body.len() {
            body.truncate(values.len());
            self.code[*body].copy_from_slice(values);
        } else {
            *body = self.code.add(values.iter().copied());
        }
    }

    /// Moves nodes to the end of a block's body.
    pub fn append(&mut self, block: BlockId, values: impl IntoIterator<Item = Value>) {
        let start = self.open_body(block);
        self.code.items.extend(values.into_iter().inspect(|&value| self.nodes[value].block = block));
        self.blocks[block].body = self.code.since(start);
    }

    /// As [`Function::append`], for a list in `code`.
    pub fn append_list(&mut self, block: BlockId, values: List<Value>) {
        let start = self.open_body(block);
        self.code[values].iter().for_each(|&value| self.nodes[value].block = block);
        self.code.items.extend_from_within(values.range());
        self.blocks[block].body = self.code.since(start);
    }

    /// Makes a block's body the last list in `code`, so that it can grow, and returns where it starts.
    fn open_body(&mut self, block: BlockId) -> usize {
        let body = self.blocks[block].body;
        if body.range().end != self.code.items.len() {
            self.code.items.extend_from_within(body.range());
        }
        self.code.items.len() - body.len()
    }

    /// Puts a new node at the end of a block's body.
    pub fn push(&mut self, block: BlockId, node: Node) -> Value {
        let value = self.nodes.add(node);
        self.append(block, [value]);
        value
    }

    /// Puts result `index` there, for the operation that ends its block's body so far.
    pub fn push_result(&mut self, of: Value, index: usize, ty: Type) -> Value {
        let result = self.result(of, index, ty);
        self.push(result.block, result)
    }

    /// Applies an intrinsic at the end of a block's body.
    pub fn apply(&mut self, block: BlockId, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        let node = self.application(block, intrinsic, operands);
        self.push(block, node)
    }

    /// Computes a term of the tables there.
    pub fn apply_term(&mut self, block: BlockId, term: &Term, variables: &[Value]) -> Value {
        match *term {
            Term::Variable(index) => variables[index],
            Term::Constant(constant) => self.constant(constant),
            Term::Apply(intrinsic, operands) => {
                let operands =
                    Vec::from_iter(operands.iter().map(|it| self.apply_term(block, it, variables)));
                self.apply(block, intrinsic, &operands)
            }
        }
    }

    /// Makes a block's terminator a jump along one of its edges.
    pub fn keep_edge(&mut self, block: BlockId, edge: usize) {
        let Block { terminator, edges, .. } = &mut self.blocks[block];
        *edges = List::new((edges.range().start + edge) as u32, 1);
        let node = &mut self.nodes[*terminator];
        *node = Node { pos: node.pos, ..Node::new(SsaOp::Jump, None, block) };
    }

    /// Has a block end in a terminator that another has given up, and in its edges.
    pub fn adopt_end(&mut self, block: BlockId, terminator: Value, edges: List<Edge>) {
        self.nodes[terminator].block = block;
        self.blocks[block] = Block { terminator, edges, ..self.blocks[block] };
    }

    /// Gives a block a new terminator. Each edge is a block and what it passes there.
    pub fn end(
        &mut self,
        block: BlockId,
        op: SsaOp,
        operands: &[Value],
        edges: &[(BlockId, &[Value])],
    ) -> Value {
        let Function { nodes, values, blocks, edges: all, .. } = self;
        let args = values.add(operands.iter().copied());
        let terminator = nodes.add(Node { args, ..Node::new(op, None, block) });
        let edges =
            edges.iter().map(|&(target, passed)| Edge { target, args: values.add(passed.iter().copied()) });
        (blocks[block].terminator, blocks[block].edges) = (terminator, all.add(edges));
        terminator
    }
}
