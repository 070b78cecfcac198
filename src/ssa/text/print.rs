//! Prints SSA as text that parses back. Reachable blocks and their values are numbered afresh, in order, so
//! the text does not show what passes left behind.

use std::cell::Cell;
use std::fmt::{self, Write};

use crate::air::text::print::Printer;
use crate::air::{BlockId, FunctionId, Imm, Operand};
use crate::base::{Flow, IdVec, List};
use crate::catalog::{OperandKind, Type};
use crate::diag::Location;
use crate::ssa::{Function, Module, Value};

/// The numbers that text gives to the blocks and values of one function.
pub(in crate::ssa) struct Listing<'a> {
    function: &'a Function,
    /// The reachable blocks. Each is named by its index here.
    pub blocks: Vec<BlockId>,
    numbers: IdVec<Value, Option<u32>>,
    /// What the last `loc` has given.
    location: Cell<Option<&'a Location>>,
}

fn commas(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

fn in_parentheses(list: String) -> String {
    if list.is_empty() { list } else { format!("({list})") }
}

impl<'a> Listing<'a> {
    pub fn new(function: &'a Function) -> Listing<'a> {
        let (mut flow, mut numbers) = (Flow::default(), IdVec::default());
        function.analyze(&mut flow);
        flow.order.sort_unstable();
        numbers.reset(function.nodes.len(), None);
        let blocks = flow.order.iter().map(|&block| &function.blocks[block]);
        let listed = blocks.flat_map(|it| function.values[it.params].iter().chain(&function.code[it.body]));
        for (number, &value) in (0..).zip(listed.filter(|&&value| function.nodes[value].ty.is_some())) {
            numbers[value] = Some(number);
        }
        Listing { function, blocks: flow.order, numbers, location: Cell::new(None) }
    }

    pub fn label(&self, block: BlockId) -> String {
        format!("b{}", self.blocks.partition_point(|&other| other < block))
    }

    /// A value that no block defines is `?`, so that what a faulty pass made can be looked at.
    fn value(&self, value: Value) -> String {
        let constant = || self.function.nodes.get(value).and_then(|_| self.function.constant_of(value));
        match self.numbers.get(value) {
            Some(Some(number)) => format!("v{number}"),
            _ => constant().map_or_else(|| "?".to_owned(), |constant| constant.to_string()),
        }
    }

    fn values(&self, list: List<Value>) -> impl Iterator<Item = String> {
        self.function.values[list].iter().map(|&value| self.value(value))
    }

    /// Prints the function's first line, its slots and its locals.
    pub fn open(&self, out: &mut impl Write, printer: &mut Printer, id: FunctionId) -> fmt::Result {
        let params = Vec::from_iter(self.values(self.function.blocks[BlockId::ENTRY].params));
        let indent = printer.open(out, id, &params, &self.function.slots)?;
        for (local, ty) in self.function.locals.entries() {
            writeln!(out, "{indent}local l{}: {ty}", local.0)?;
        }
        Ok(())
    }

    pub fn block(&self, out: &mut impl Write, printer: &Printer<'a>, id: BlockId) -> fmt::Result {
        let (function, block) = (self.function, &self.function.blocks[id]);
        let params = function.values[block.params].iter().filter(|_| id != BlockId::ENTRY);
        let params = params.map(|&param| format!("{}: {}", self.value(param), function.ty(param)));
        writeln!(out, "{}{}:", self.label(id), in_parentheses(commas(params)))?;
        let mut location = self.location.get();
        for group in function.body_with_results(id) {
            printer.loc(out, "  ", function.nodes[group[0]].pos, &mut location)?;
            let results = self.results(group);
            let equals = if results.is_empty() { "" } else { " = " };
            writeln!(out, "  {results}{equals}{}", self.operation(printer, group[0], []))?;
        }
        let edges = function.edges[block.edges]
            .iter()
            .map(|edge| self.label(edge.target) + &in_parentheses(commas(self.values(edge.args))));
        if block.terminator == Value::NONE {
            return Ok(());
        }
        printer.loc(out, "  ", function.nodes[block.terminator].pos, &mut location)?;
        self.location.set(location);
        writeln!(out, "  {}", self.operation(printer, block.terminator, edges))
    }

    /// What stands before the `=` of an operation and the `result`s that follow it.
    fn results(&self, group: &[Value]) -> String {
        let typed = group.iter().filter(|&&value| self.function.nodes[value].ty.is_some());
        commas(typed.map(|&value| self.value(value)))
    }

    fn operation(&self, printer: &Printer, value: Value, edges: impl IntoIterator<Item = String>) -> String {
        let node = &self.function.nodes[value];
        let kinds = node.attribute_kinds();
        let attributes = kinds.iter().enumerate().filter_map(|(index, &kind)| match kind {
            OperandKind::Number if node.imm == Imm(0) => None,
            OperandKind::Local => Some(format!("l{}", node.imm.0)),
            OperandKind::Labels => {
                Some(format!("[{}]", commas(self.function.cases[node.cases()].iter().map(u32::to_string))))
            }
            _ if kinds.len() == 1 => Some(printer.operand(kind, Operand(node.imm, Type::Bool))),
            _ => Some(printer.operand(kind, node.imm.part(index).into())),
        });
        let operands = Some(commas(self.values(node.args).chain(edges))).filter(|text| !text.is_empty());
        attributes.chain(operands).fold(node.name().to_owned(), |line, part| line + " " + &part)
    }

    fn write(&self, out: &mut impl Write, printer: &mut Printer<'a>, id: FunctionId) -> fmt::Result {
        self.open(out, printer, id)?;
        self.blocks.iter().try_for_each(|&block| self.block(out, printer, block))?;
        printer.close(out, id)
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut printer = Printer::new(&self.decls);
        printer.declarations(out)?;
        printer.defined().try_for_each(|id| Listing::new(&self.functions[id]).write(out, &mut printer, id))
    }
}
