//! The loop of a batch, on vectors of rows.
//!
//! Each operation of the formula becomes the twin that its row names, and each branch a mask. Nothing is fused or
//! reordered, so a lane gets what the formula gives for its row. Where a lane would trap, or a twin is not sure of it, the
//! loop stops before it stores anything of that step, and leaves those rows to its caller.

mod columns;
mod formula;
mod writer;

use std::sync::Arc;

use super::{Module, Value};
use crate::air::{self, BlockId, FunctionId, Linkage, Signature};
use crate::catalog::{Intrinsic, SsaOp, Type};
use formula::Formula;
use writer::Writer;

/// A step of the loop takes several vectors while it has no more operations than this.
const MOST_UNROLLED_OPERATIONS: usize = 48;
const MOST_VECTORS_IN_STEP: usize = 4;

/// A module of one function, `fn(addresses: ptr, start: i64, end: i64) -> i64`. `addresses` lists the columns and then the
/// results. It takes whole steps of rows from `start`, none past `end`, and gives the first row that it has not done.
pub(crate) struct VectorLoop {
    pub module: Module,
    pub function: FunctionId,
    /// The rows in one vector, and in one step.
    pub lanes: usize,
    pub step: usize,
}

impl Module {
    /// The loop for a function of scalars with one result, unless that has a loop or an operation with no twin.
    pub(crate) fn vector_loop(&self, formula: FunctionId, vector_bytes: u32) -> Option<VectorLoop> {
        let signature = self.decls.signature_of(formula);
        let (widest, operations) = formula::measure(self, formula)?;
        let lanes = (vector_bytes / widest) as usize;
        let vectors = 1 << (MOST_UNROLLED_OPERATIONS / operations).clamp(1, MOST_VECTORS_IN_STEP).ilog2();
        let mut out = Writer::new(widest, lanes);

        let [head, stores, exit] = [(); 3].map(|()| out.block());
        let [addresses, start, end] = out.params(BlockId::ENTRY, [Type::Ptr, Type::I64, Type::I64]);
        let columns = Vec::from_iter((0..=signature.params.len()).map(|index| {
            let place = out.offset(addresses, index * size_of::<usize>());
            out.apply(Intrinsic::PTR_LOAD, &[place])
        }));
        let step = out.constant((vectors * lanes) as i64);
        let last = out.apply(Intrinsic::I64_SUB, &[end, step]);
        let go_on = |out: &mut Writer, row: Value| {
            let is_room = out.apply(Intrinsic::I64_LE_S, &[row, last]);
            out.end(SsaOp::Branch, &[is_room], &[(head, &[row]), (exit, &[row])]);
        };
        go_on(&mut out, start);

        let [row] = out.params(head, [Type::I64]);
        let (mut results, mut excepted) = (Vec::new(), None);
        for first in (0..vectors).map(|vector| vector * lanes) {
            let arguments = Vec::from_iter(
                signature.params.iter().zip(&columns).map(|(&ty, &column)| out.load(ty, column, row, first)),
            );
            let mut vector = Formula { module: self, out: &mut out, excepted };
            results.push((first, *vector.call(formula, &arguments, None)?.first()?));
            excepted = vector.excepted;
        }
        match excepted {
            Some(lanes) => {
                let (signs, zero) = (out.signs(lanes), out.constant(0));
                let is_sure = out.apply(Intrinsic::I32_EQ, &[signs, zero]);
                out.end(SsaOp::Branch, &[is_sure], &[(stores, &[]), (exit, &[row])]);
            }
            None => out.end(SsaOp::Jump, &[], &[(stores, &[])]),
        }

        let [] = out.params(stores, []);
        for (first, result) in results {
            out.store(signature.results[0], columns[signature.params.len()], row, first, result);
        }
        let next = out.apply(Intrinsic::I64_ADD, &[row, step]);
        go_on(&mut out, next);

        let [reached] = out.params(exit, [Type::I64]);
        out.end(SsaOp::Return, &[reached], &[]);

        let mut declared = air::Module::new();
        let function = declared.function(
            "vectors",
            Signature::new([Type::Ptr, Type::I64, Type::I64], [Type::I64]),
            Linkage::Export,
        );
        let module =
            Module { decls: Arc::clone(&declared.decls), functions: [out.finish()].into_iter().collect() };
        Some(VectorLoop { module, function, lanes, step: vectors * lanes })
    }
}
