//! Which functions, globals and data of a module can be reached from some of them.

use rustc_hash::FxHashSet;

use crate::air::{DataItem, FunctionId, GlobalId, Inst, Symbol, Verified};
use crate::catalog::OperandKind;

/// What the roots lead to. Taking a function's address counts as calling it, and every branch as one that may be taken.
pub(super) struct Reach<'a> {
    module: &'a Verified,
    /// In the order in which they were found.
    symbols: Vec<Symbol>,
    seen: FxHashSet<Symbol>,
}

impl<'a> Reach<'a> {
    pub fn from_roots(module: &'a Verified, roots: impl IntoIterator<Item = Symbol>) -> Reach<'a> {
        let mut reach = Reach { module, symbols: Vec::new(), seen: FxHashSet::default() };
        reach.add(roots);
        let mut next = 0;
        while let Some(&symbol) = reach.symbols.get(next) {
            match symbol {
                Symbol::Function(function) => reach.add(live_code(module, function).flat_map(named_by)),
                Symbol::Data(data) => {
                    reach.add(module.module.decls.data[data].items.iter().filter_map(held_by))
                }
                Symbol::Global(_) | Symbol::Slot(_) => {}
            }
            next += 1;
        }
        reach
    }

    fn add(&mut self, symbols: impl IntoIterator<Item = Symbol>) {
        self.symbols.extend(symbols.into_iter().filter(|&symbol| self.seen.insert(symbol)));
    }

    pub fn has(&self, symbol: Symbol) -> bool {
        self.seen.contains(&symbol)
    }

    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// Every instruction that may run.
    pub fn code(&self) -> impl Iterator<Item = &'a Inst> {
        let functions = self.symbols.iter().filter_map(|&symbol| match symbol {
            Symbol::Function(function) => Some(function),
            _ => None,
        });
        functions.flat_map(|function| live_code(self.module, function))
    }
}

/// The instructions of the blocks that a path leads to. No others are compiled, even without optimization.
fn live_code(module: &Verified, function: FunctionId) -> impl Iterator<Item = &Inst> {
    let (cfg, code) = (module.cfg(function), module.module.code(function));
    cfg.blocks().filter(|&block| cfg.entry_depth(block).is_some()).flat_map(|block| &code[cfg.range(block)])
}

fn held_by(item: &DataItem) -> Option<Symbol> {
    match *item {
        DataItem::Address(symbol, _) => Some(symbol),
        DataItem::Func(function) => Some(function.into()),
        DataItem::Bytes(_) | DataItem::Value(_) | DataItem::Zero(_) => None,
    }
}

fn named_by(inst: &Inst) -> impl Iterator<Item = Symbol> {
    inst.operand_kinds().iter().enumerate().filter_map(|(index, kind)| match kind {
        OperandKind::Callee | OperandKind::Function => Some(FunctionId(inst.imm.part(index)).into()),
        OperandKind::Global => Some(GlobalId(inst.imm.part(index)).into()),
        OperandKind::Symbol => Some(inst.imm.symbol()).filter(|symbol| !matches!(symbol, Symbol::Slot(_))),
        _ => None,
    })
}
