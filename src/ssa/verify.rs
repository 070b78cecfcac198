//! The verifier: one walk notes where each value is defined, and a second holds each operation against its
//! descriptor and each use against the dominator tree. Unreachable blocks are ignored.

use rustc_hash::FxHashSet;

use super::{Block, Function, Node, Value};
use crate::air::{
    BlockId, Declarations, FunctionId, Sizes, check_memory, check_operands, check_slots, check_va_arg,
    type_list,
};
use crate::base::{Flow, IdVec};
use crate::catalog::{Constant, EdgeCount, Effects, Intrinsic, Rest, SsaOp, Type};
use crate::diag::{Code, Diagnostic};

type Checked<T = ()> = Result<T, Diagnostic>;

/// The verifier, with buffers to reuse.
#[derive(Default)]
pub(crate) struct Verifier {
    flow: Flow,
    /// Each listed value's rank in its block, counting parameters, body and terminator.
    ranks: IdVec<Value, Option<u32>>,
}

struct Check<'a> {
    function: &'a Function,
    decls: &'a Declarations,
    id: FunctionId,
    flow: &'a Flow,
    ranks: &'a IdVec<Value, Option<u32>>,
}

/// An error whose `cause` continues a sentence that starts with the operation's name.
#[cold]
fn refuse<T>(code: Code, node: &Node, cause: impl AsRef<str>) -> Checked<T> {
    Err(Diagnostic::new(code, format!("`{}` {}", node.name(), cause.as_ref())).at(node.pos))
}

impl Verifier {
    /// Checks a function that is not an import, and reports its first fault.
    pub fn check(&mut self, function: &Function, decls: &Declarations, id: FunctionId) -> Checked {
        self.run(function, decls, id).map_err(|error| match error.span {
            Some(_) => error,
            None => Diagnostic { message: format!("in {}: {}", decls.describe(id), error.message), ..error }
                .at(decls.functions[id].pos),
        })
    }

    fn run(&mut self, function: &Function, decls: &Declarations, id: FunctionId) -> Checked {
        check_slots(&function.slots, None)?;
        let mut edges = function.blocks.iter().flat_map(|block| &function.edges[block.edges]);
        if function.blocks.is_empty() || edges.any(|edge| function.blocks.get(edge.target).is_none()) {
            return Err(Diagnostic::new(Code::BadTarget, "control goes to a block that does not exist"));
        }
        function.analyze(&mut self.flow);
        self.ranks.reset(function.nodes.len(), None);
        for &block in &self.flow.order {
            rank(function, block, &mut self.ranks)?;
        }
        let check = Check { function, decls, id, flow: &self.flow, ranks: &self.ranks };
        check.entry()?;
        self.flow.order.iter().try_for_each(|&block| check.block(block))
    }
}

/// Notes where the block defines each of its values, and checks that they may stand there.
fn rank(function: &Function, id: BlockId, ranks: &mut IdVec<Value, Option<u32>>) -> Checked {
    let Block { params, body, terminator, .. } = function.blocks[id];
    if terminator == Value::NONE {
        return Err(Diagnostic::new(Code::BadTerminator, "a block has no terminator"));
    }
    let listed = function.values[params].iter().chain(&function.code[body]).chain([&terminator]);
    for (rank, &value) in listed.enumerate() {
        let Some(node) = function.nodes.get(value) else {
            return Err(Diagnostic::new(Code::Misplaced, "a block lists a value that does not exist"));
        };
        if (node.op == SsaOp::Intrinsic) == (node.intrinsic == Intrinsic::NONE) {
            let message = format!("`{}` records the intrinsic {:?}", node.op, node.intrinsic);
            return Err(Diagnostic::new(Code::Misplaced, message).at(node.pos));
        } else if ranks[value].replace(rank as u32).is_some() {
            return refuse(Code::DuplicateValue, node, "is listed twice");
        } else if node.op.info().edges.is_some() != (rank == params.len() + body.len()) {
            return refuse(
                Code::BadTerminator,
                node,
                "must end its block if, and only if, it is a terminator",
            );
        } else if node.op == SsaOp::Const || (node.op == SsaOp::Param) != (rank < params.len()) {
            return refuse(Code::Misplaced, node, "cannot be listed here");
        } else if node.block != id {
            return refuse(Code::Misplaced, node, "records another block than the one that lists it");
        } else if node.op == SsaOp::Param && node.ty.is_none() {
            return refuse(Code::SsaResult, node, "has no type");
        }
    }
    Ok(())
}

impl Check<'_> {
    fn types(&self, values: &[Value]) -> impl Iterator<Item = Type> + Clone {
        values.iter().map(|&value| self.function.ty(value))
    }

    /// Holds the types of `values` against `wanted`; `verb` says who wants them.
    fn expect(
        &self,
        (code, node, verb): (Code, &Node, &str),
        wanted: impl Iterator<Item = Type> + Clone,
        values: &[Value],
    ) -> Checked {
        if self.types(values).eq(wanted.clone()) {
            return Ok(());
        }
        let [wanted, found] =
            [wanted.collect(), self.types(values).collect()].map(|it: Vec<_>| type_list(&it));
        refuse(code, node, format!("{verb} ({wanted}), but is given ({found})"))
    }

    fn entry(&self) -> Checked {
        let params = self.function.params(BlockId::ENTRY);
        let node = Node::new(SsaOp::Param, None, BlockId::ENTRY);
        let wanted = self.decls.signature_of(self.id).params.iter().copied();
        self.expect((Code::BlockArguments, &node, "of the entry block must be"), wanted, params)
    }

    fn block(&self, block: BlockId) -> Checked {
        let mut previous = None;
        for value in self.function.operations(block) {
            let node = &self.function.nodes[value];
            self.attributes(node)?;
            if node.op != SsaOp::Result {
                self.all_results_listed(previous)?;
            }
            let (ty, effects) = match node.op {
                SsaOp::Result => (Some(self.result(value, previous)?), Effects::default()),
                _ => self.operands(value)?,
            };
            if node.ty != ty {
                let [found, ty] = [node.ty, ty].map(|ty| ty.map_or("nothing", Type::name));
                return refuse(Code::SsaResult, node, format!("gives {ty}, but records {found}"));
            } else if node.effects != effects {
                return refuse(Code::Misplaced, node, "records other effects than its descriptor has");
            }
            previous = Some(value);
        }
        self.edges(&self.function.blocks[block])
    }

    fn attributes(&self, node: &Node) -> Checked {
        // A switch's cases are checked with its edges.
        let kinds = if node.op == SsaOp::Switch { &[] } else { node.attribute_kinds() };
        let sizes = Sizes { locals: self.function.locals.len(), slots: self.function.slots.len(), labels: 0 };
        check_operands(self.decls, &sizes, &[], kinds, node.imm)
            .and_then(|()| node.intrinsic().map_or(Ok(()), |intrinsic| check_memory(self.decls, intrinsic)))
            .and_then(|()| match node.op {
                SsaOp::VaArg => check_va_arg(&self.decls.signatures[node.imm.id()]),
                _ if node.intrinsic == Intrinsic::VA_START && !self.decls.signature_of(self.id).variadic => {
                    Err("needs a variadic function")
                }
                _ => Ok(()),
            })
            .or_else(|cause| refuse(Code::SsaAttribute, node, cause))
    }

    /// Checks that each of `values` has a type, and is defined on every path to `user`.
    fn uses(&self, user: Value, values: &[Value]) -> Checked {
        let node = &self.function.nodes[user];
        for &value in values {
            let Some((used, ty)) = self.function.nodes.get(value).and_then(|used| Some((used, used.ty?)))
            else {
                return refuse(Code::SsaOperand, node, "uses an operation that has no result");
            };
            let is_defined = match self.ranks[value] {
                None if used.op == SsaOp::Const && !self.function.constant_of(value).is_some_and(fits) => {
                    return refuse(Code::SsaAttribute, node, format!("uses {:#x} as {ty}", used.imm.0));
                }
                None => used.op == SsaOp::Const,
                rank if used.block == node.block => rank < self.ranks[user],
                Some(_) => self.flow.dominates(used.block, node.block),
            };
            if !is_defined {
                let cause =
                    format!("uses the value of `{}`, which is not defined on every path here", used.name());
                return refuse(Code::Dominance, node, cause);
            }
        }
        Ok(())
    }

    /// Returns the type and effects that the descriptor gives the operation.
    fn operands(&self, value: Value) -> Checked<(Option<Type>, Effects)> {
        let (node, args) = (&self.function.nodes[value], self.function.args(value));
        self.uses(value, args)?;
        let takes = (Code::SsaOperand, node, "takes");
        if let Some(info) = node.intrinsic().map(Intrinsic::info) {
            let any = self.function.any_type(value, self.decls);
            self.expect(takes, info.params.iter().map(|param| param.or(any)), args)?;
            return Ok((info.results.first().map(|result| result.or(any)), info.effects));
        }
        let (info, callee) = (node.op.info(), node.callee_signature(self.decls));
        let results = &self.decls.signature_of(self.id).results;
        let (blame, rest): (_, &[Type]) = match (info.rest, callee) {
            (Rest::Results, _) => ((Code::ReturnType, node, "must give"), results),
            (Rest::Arguments, Some(callee)) => (takes, &callee.params),
            _ => (takes, &[]),
        };
        self.expect(blame, info.takes.iter().chain(rest).copied(), args)?;
        let Some(callee) = callee else {
            return Ok(((node.op == SsaOp::Addr).then_some(Type::Ptr), Effects::default()));
        };
        if info.edges.is_none() {
            Ok((node.call_results(self.decls).next(), node.call_effects(self.decls)))
        } else if self.decls.main == Some(self.id) {
            refuse(Code::ReturnType, node, "needs a function to replace; use `call` here")
        } else if callee.results != *results {
            let [wanted, found] = [results, &callee.results].map(|types| type_list(types));
            refuse(Code::ReturnType, node, format!("must give ({wanted}), but its callee gives ({found})"))
        } else {
            Ok((None, node.call_effects(self.decls)))
        }
    }

    /// Checks that `last` leaves no `result` to come. Passes pair an operation's results by their places.
    fn all_results_listed(&self, last: Option<Value>) -> Checked {
        let Some(last) = last else { return Ok(()) };
        let nodes = &self.function.nodes;
        let (call, listed) = match nodes[last].op {
            SsaOp::Result => (&nodes[self.function.args(last)[0]], nodes[last].imm.0 as usize + 1),
            _ => (&nodes[last], 1),
        };
        if listed < call.result_count(self.decls) {
            return refuse(Code::Misplaced, call, "must be followed by all its further results");
        }
        Ok(())
    }

    /// Returns the type of a `result`. Those of one operation follow it in order.
    fn result(&self, value: Value, previous: Option<Value>) -> Checked<Type> {
        let (nodes, args) = (&self.function.nodes, self.function.args(value));
        let (node, index) = (&nodes[value], nodes[value].imm.0);
        let follows = previous.is_some_and(|previous| match nodes[previous].op {
            SsaOp::Result => self.function.args(previous) == args && nodes[previous].imm.0 + 1 == index,
            _ => args == [previous] && index == 1,
        });
        if !follows {
            return refuse(Code::Misplaced, node, "must follow its call or intrinsic, in order");
        }
        match nodes[args[0]].further_results(self.decls).nth(index as usize - 1) {
            Some(ty) => Ok(ty),
            None => {
                refuse(Code::SsaAttribute, node, format!("{index} is no further result of its operation"))
            }
        }
    }

    fn edges(&self, block: &Block) -> Checked {
        let function = self.function;
        let (node, edges) = (&function.nodes[block.terminator], &function.edges[block.edges]);
        let (counts, wanted) = match node.op.info().edges {
            Some(EdgeCount::One) => (1..=1, "one edge"),
            Some(EdgeCount::Two) => (2..=2, "two edges"),
            Some(EdgeCount::Some) => (1..=usize::MAX, "an edge"),
            Some(EdgeCount::None) | None => (0..=0, "no edge"),
        };
        if !counts.contains(&edges.len()) {
            return refuse(Code::BadTerminator, node, format!("needs {wanted}, but has {}", edges.len()));
        }
        if node.op == SsaOp::Switch {
            let cases = function.cases.items.get(node.cases().range());
            if !cases.is_some_and(|cases| cases.iter().all(|&case| (case as usize) < edges.len())) {
                return refuse(
                    Code::BadTarget,
                    node,
                    format!("has a case past its last edge, {}", edges.len() - 1),
                );
            }
        }
        let mut lists = FxHashSet::default();
        for edge in edges {
            if edge.target == BlockId::ENTRY {
                return refuse(Code::BadTarget, node, "cannot lead to the entry block");
            } else if edges.len() > 1 && !edge.args.is_empty() && !lists.insert(edge.args.range().start) {
                return refuse(Code::DuplicateValue, node, "has two edges that share an argument list");
            }
            let (args, params) = (&function.values[edge.args], function.blocks[edge.target].params);
            self.uses(block.terminator, args)?;
            let blame = (Code::BlockArguments, node, "leads to a block that takes");
            self.expect(blame, self.types(&function.values[params]), args)?;
        }
        Ok(())
    }
}

/// Whether a constant's type can have its bits.
fn fits(constant: Constant) -> bool {
    Constant::from_bits(constant.ty, constant.wide_bits()).is_some()
}

/// Faults that only a pass can make. Those that text can hold are in tests/library/ssa.rs.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::air::Imm;
    use crate::diag::Source;

    const TEXT: &str = "
        import fn three() -> (i32, i64, f32)
        fn f(a: i32, c: bool) -> i32 {
          x, y, z = call three
          q = i32.div_s a, i32 7
          branch c, done(x), done(q)
        done(r: i32):
          return r
        }";
    const ENTRY: BlockId = BlockId::ENTRY;
    const DONE: BlockId = BlockId(1);

    /// The node at a place of the entry's body.
    fn node(function: &mut Function, place: usize) -> &mut Node {
        &mut function.nodes[function.code.items[place]]
    }

    #[test]
    fn each_fault_is_found() {
        type Plant = fn(&mut Function);
        let faults: [(Code, &str, Plant); _] = [
            (Code::DuplicateValue, "listed twice", |f| f.code.items[3] = f.code.items[0]),
            (Code::DuplicateValue, "share", |f| f.edges.items[1].args = f.edges.items[0].args),
            (Code::BadTerminator, "no terminator", |f| f.blocks[DONE].terminator = Value::NONE),
            (Code::BadTerminator, "only if", |f| f.code.items[3] = f.blocks[DONE].terminator),
            (Code::BadTerminator, "only if", |f| f.nodes[f.blocks[DONE].terminator].op = SsaOp::Addr),
            (Code::BadTarget, "does not exist", |f| f.edges.items[0].target = BlockId(9)),
            (Code::BlockArguments, "entry", |f| f.blocks[ENTRY].params.truncate(1)),
            (Code::Misplaced, "does not exist", |f| f.code.items[3] = Value(99)),
            (Code::Misplaced, "listed here", |f| f.code.items[3] = f.constant(1i32.into())),
            (Code::Misplaced, "another block", |f| node(f, 3).block = DONE),
            (Code::Misplaced, "other effects", |f| node(f, 3).effects.traps = false),
            (Code::Misplaced, "other effects", |f| node(f, 0).effects = Effects::default()),
            (Code::Misplaced, "records the intrinsic", |f| node(f, 3).intrinsic = Intrinsic::NONE),
            (Code::Misplaced, "follow its call", |f| f.code.items.swap(1, 2)),
            (Code::Misplaced, "all its further results", |f| f.code.items.swap(2, 3)),
            (Code::Misplaced, "all its further results", |f| f.blocks[ENTRY].body.truncate(1)),
            (Code::SsaResult, "gives i64", |f| node(f, 1).ty = Some(Type::F64)),
            (Code::SsaAttribute, "no further result", |f| *node(f, 3) = Node { imm: Imm(3), ..*node(f, 2) }),
            (Code::SsaAttribute, "not declared", |f| node(f, 0).imm = Imm(5)),
            (Code::SsaAttribute, "as i32", |f| {
                let seven = f.constant(7i32.into());
                f.nodes[seven].imm = Imm(u64::MAX);
            }),
            (Code::Dominance, "every path", |f| f.blocks[ENTRY].body.truncate(3)),
        ];
        let (module, id) = (crate::ssa::parse(&Source::new("", TEXT)).unwrap(), FunctionId(1));
        for (code, words, plant) in faults {
            let mut function = module.functions[id].clone();
            plant(&mut function);
            let error = Verifier::default().check(&function, &module.decls, id).expect_err(words);
            assert!(error.code == code && error.message.contains(words), "wanted {words}, found {error:?}");
        }
    }
}
