//! Computes a function without loops for one vector of rows. Every block runs, under a mask of the lanes that reach it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::writer::{Lanes, Writer};
use crate::air::{BlockId, FunctionId};
use crate::base::Flow;
use crate::catalog::{Effects, Intrinsic, Regions, Role, SsaOp, Type};
use crate::ssa::{Edge, Function, Module, Node, Value};

/// Every row pays for every branch, so a larger formula is likely to be faster by rows. Calls count in full each time.
const MOST_OPERATIONS: usize = 1000;
const DEEPEST_CALL: usize = 16;

/// The lanes that reach some place; `None` for all.
type Mask = Option<Lanes>;

/// The size of the widest number in a function and in those that it calls, and the count of their operations.
pub(super) fn measure(module: &Module, formula: FunctionId) -> Option<(u32, usize)> {
    let (mut widest, mut operations, mut pending) = (Type::I32.bytes(), 0, vec![(formula, 0)]);
    while let Some((id, depth)) = pending.pop() {
        let function = &module.functions[id];
        if function.blocks.is_empty() || depth > DEEPEST_CALL {
            return None;
        }
        let params = function.params(BlockId::ENTRY).iter().copied();
        for value in params.chain(function.blocks.ids().flat_map(|block| function.operations(block))) {
            let node = &function.nodes[value];
            let operands = function.args(value).iter().map(|&operand| function.ty(operand));
            widest = operands.chain(node.ty).map(Type::bytes).fold(widest, u32::max);
            if node.op == SsaOp::Call {
                pending.push((node.imm.callee().function, depth + 1));
            }
            operations += 1;
            if operations > MOST_OPERATIONS {
                return None;
            }
        }
        let edges = function.blocks.ids().flat_map(|block| function.edges_from(block));
        let passed = edges.flat_map(|edge| &function.values[edge.args]);
        widest = passed.map(|&value| function.ty(value).bytes()).fold(widest, u32::max);
    }
    (widest <= Type::I64.bytes()).then_some((widest, operations))
}

pub(super) struct Formula<'a> {
    pub module: &'a Module,
    pub out: &'a mut Writer,
    /// Has the sign set in each lane whose row must be left to the scalar loop.
    pub excepted: Option<Lanes>,
}

/// Lanes on their way to a block that has yet to run, or with no target to the caller.
struct Path {
    to: Option<BlockId>,
    mask: Mask,
    arguments: Vec<Lanes>,
}

/// One call's function, and the lanes of its values so far.
struct Frame<'a> {
    function: &'a Function,
    values: FxHashMap<Value, Lanes>,
}

impl Formula<'_> {
    /// The results of a function for the lanes of `mask`.
    pub fn call(&mut self, id: FunctionId, arguments: &[Lanes], mask: Mask) -> Option<Vec<Lanes>> {
        let (function, mut flow) = (&self.module.functions[id], Flow::default());
        function.analyze(&mut flow);
        if !flow.loops.is_empty() {
            return None;
        }
        let (mut frame, mut masks) = (Frame { function, values: FxHashMap::default() }, FxHashMap::default());
        let mut open = vec![Path { to: Some(BlockId::ENTRY), mask, arguments: arguments.to_vec() }];
        for &block in &flow.order {
            let arriving = Vec::from_iter(open.extract_if(.., |path| path.to == Some(block)));
            let above = flow.idom(block);
            let mask = match masks.get(&above) {
                // The lanes that trapped on the way are excepted already, so it does no harm to count them.
                Some(&all) if !returns_without(function, &flow, above, block) => all,
                _ => arriving
                    .iter()
                    .map(|path| path.mask)
                    .reduce(|a, b| Some(self.out.combine(Intrinsic::V128_OR, [a?, b?])))?,
            };
            masks.insert(block, mask);
            let params = function.params(block).iter().copied();
            frame.values.extend(params.zip(self.join(arriving)?));
            open.extend(self.block(&mut frame, block, mask)?);
        }
        self.join(open)
    }

    /// For each lane, the arguments of the path that it takes.
    fn join(&mut self, mut paths: Vec<Path>) -> Option<Vec<Lanes>> {
        let mut joined = paths.pop()?.arguments;
        for Path { mask, arguments, .. } in paths {
            for (others, own) in joined.iter_mut().zip(arguments) {
                *others = mask.map_or(own, |mask| self.out.choose(mask, own, *others));
            }
        }
        Some(joined)
    }

    /// Runs a block, and gives the paths that leave it.
    fn block(&mut self, frame: &mut Frame, id: BlockId, mask: Mask) -> Option<Vec<Path>> {
        let (function, block) = (frame.function, &frame.function.blocks[id]);
        if function.ends_in(id, SsaOp::Trap) {
            self.except(mask?, None);
            return Some(Vec::new());
        }
        for &value in &function.code[block.body] {
            let operands = self.lanes_of(frame, function.args(value))?;
            let results = self.operation(function, value, operands, mask)?;
            if let Some(&result) = results.first() {
                frame.values.insert(value, result);
            }
        }
        let operands = self.lanes_of(frame, function.args(block.terminator))?;
        let masks = match function.nodes[block.terminator].op {
            SsaOp::Return => return Some(vec![Path { to: None, mask, arguments: operands }]),
            SsaOp::Jump => vec![mask],
            SsaOp::Branch => {
                let taken = operands[0];
                let others = Lanes { vector: self.out.apply(Intrinsic::V128_NOT, &[taken.vector]), ..taken };
                [taken, others].map(|lanes| Some(self.within(mask, lanes))).into()
            }
            _ => return None,
        };
        let path = |(edge, mask): (&Edge, Mask)| {
            let arguments = self.lanes_of(frame, &function.values[edge.args])?;
            Some(Path { to: Some(edge.target), mask, arguments })
        };
        function.edges_from(id).iter().zip(masks).map(path).collect()
    }

    fn lanes_of(&mut self, frame: &Frame, values: &[Value]) -> Option<Vec<Lanes>> {
        let lanes = |&value: &Value| match frame.function.constant_of(value) {
            Some(constant) => Some(self.out.splat(constant)),
            None => frame.values.get(&value).copied(),
        };
        values.iter().map(lanes).collect()
    }

    fn operation(
        &mut self,
        function: &Function,
        value: Value,
        operands: Vec<Lanes>,
        mask: Mask,
    ) -> Option<Vec<Lanes>> {
        let node = &function.nodes[value];
        if node.op == SsaOp::Call {
            return self.call(node.imm.callee().function, &operands, mask);
        }
        let info = node.intrinsic()?.info();
        if info.role == Role::Select {
            return Some(vec![self.out.choose(operands[2], operands[0], operands[1])]);
        } else if is_check_of_budget(node) {
            // The caller accounts for these, which it can if every row passes them.
            return mask.is_none().then(Vec::new);
        }
        let (twin, result) = (info.lanewise?, node.ty?);
        let types = Vec::from_iter(function.args(value).iter().map(|&operand| function.ty(operand)));
        let numbers = types.iter().chain([&result]).filter(|&&ty| ty != Type::Bool);
        let widest = numbers.map(|ty| ty.bytes()).max().unwrap_or(operands[0].bytes);
        let size = |ty: Type| if ty == Type::Bool { widest } else { ty.bytes() };

        let mut variables = Vec::from_iter(
            operands.into_iter().zip(types).map(|(lanes, ty)| self.out.resized(lanes, size(ty))),
        );
        let vector = self.out.term(&twin.value, &variables);
        variables.push(vector);
        if let Some(except) = &twin.except {
            let unsure = Lanes { vector: self.out.term(except, &variables), bytes: widest };
            self.except(unsure, mask);
        }
        Some(vec![Lanes { vector, bytes: size(result) }])
    }

    fn within(&mut self, mask: Mask, lanes: Lanes) -> Lanes {
        mask.map_or(lanes, |mask| self.out.combine(Intrinsic::V128_AND, [mask, lanes]))
    }

    fn except(&mut self, lanes: Lanes, mask: Mask) {
        let lanes = self.within(mask, lanes);
        self.excepted = Some(
            self.excepted.map_or(lanes, |earlier| self.out.combine(Intrinsic::V128_OR, [earlier, lanes])),
        );
    }
}

/// Whether a lane can get from `start` to a return without passing `avoided`.
fn returns_without(function: &Function, flow: &Flow, start: BlockId, avoided: BlockId) -> bool {
    let (mut seen, mut pending) = (FxHashSet::from_iter([avoided]), vec![start]);
    while let Some(block) = pending.pop() {
        if function.ends_in(block, SsaOp::Return) {
            return true;
        }
        pending.extend(flow.graph.successors(block).iter().filter(|&&next| seen.insert(next)));
    }
    false
}

fn is_check_of_budget(node: &Node) -> bool {
    matches!(node.effects, Effects { writes: Regions::BUDGET, .. })
        && node.ty.is_none()
        && node.args.is_empty()
}
