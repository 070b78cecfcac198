//! Adding operations, parameters and terminators to a function.

use super::{Block, Edge, Function, Node, Value};
use crate::air::BlockId;
use crate::catalog::{Constant, Intrinsic, SsaOp, Term, Type, TypeSpec};

impl Function {
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.add(Block::default())
    }

    /// Gives a block one more parameter. The edges to it are the caller's to mend.
    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let param = self.nodes.add(Node::new(SsaOp::Param, Some(ty), block));
        let params = [&self.values[self.blocks[block].params], &[param]].concat();
        self.blocks[block].params = self.values.add(params);
        param
    }

    /// The integer or address of this type that has the low bits of `value`.
    pub fn integer(&mut self, ty: Type, value: i64) -> Value {
        self.constant(Constant::new(
            ty,
            value.cast_unsigned() & u64::MAX >> (u64::BITS - u8::BITS * ty.bytes()),
        ))
    }

    /// The value of such a constant, taken as signed.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        let unused = u64::BITS.checked_sub(u8::BITS * self.nodes[value].ty?.bytes())?;
        Some((self.bits(value)? << unused).cast_signed() >> unused)
    }

    /// An application of an intrinsic, which no block lists yet.
    pub fn application(&mut self, block: BlockId, intrinsic: Intrinsic, operands: &[Value]) -> Node {
        let mut params = intrinsic.info().params.iter().zip(operands);
        let any = params.find(|it| *it.0 == TypeSpec::Any).map_or(Type::Bool, |it| self.ty(*it.1));
        Node::apply(intrinsic, any, self.values.add(operands.iter().copied()), block)
    }

    /// Puts a new node at the end of a block's body.
    pub fn push(&mut self, block: BlockId, node: Node) -> Value {
        let value = self.nodes.add(node);
        self.append(block, [value]);
        value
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
