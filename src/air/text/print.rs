//! Prints a module as text that parses back to the same module.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::names::{Speller, quoted, spelled};
use crate::air::*;
use crate::base::Id;
use crate::catalog::{Opcode, OperandKind, TrapKind};
use crate::diag::{Location, Pos};

/// A distinct spelling for each declaration.
pub(crate) struct Printer<'a> {
    pub decls: &'a Declarations,
    names: FxHashMap<Item, String>,
    /// Slots share the namespace of the declarations.
    speller: Speller,
    slots: Vec<String>,
}

/// The name at `index`. An unverified module may hold any id.
fn nth(names: &[String], index: u32) -> &str {
    names.get(index as usize).map_or("?", String::as_str)
}

impl Linkage {
    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Linkage::Private => "",
            Linkage::Export => "export ",
            Linkage::Import => "import ",
        }
    }
}

/// The prefix and the number that stand for an item without a name.
fn default_name(item: Item) -> (&'static str, usize) {
    match item {
        Item::Function(id) => ("f", id.index()),
        Item::Global(id) => ("g", id.index()),
        Item::Data(id) => ("d", id.index()),
        Item::Memory => ("memory", 0),
        Item::Table(id) => ("t", id.index()),
        Item::Segment(id) => ("s", id.index()),
        Item::Elements(id) => ("e", id.index()),
        Item::Tag(id) => ("tag", id.index()),
    }
}

fn size(Size { min, max }: Size) -> String {
    max.map_or(min.to_string(), |max| format!("{min} max {max}"))
}

impl<'a> Printer<'a> {
    pub fn new(decls: &'a Declarations) -> Printer<'a> {
        // Imports and exports are found by name, so they keep theirs.
        let mut speller = Speller::default();
        for (_, name, linkage, _) in decls.items() {
            if linkage != Linkage::Private {
                speller.reserve(name);
            }
        }
        let mut names = FxHashMap::default();
        for (item, name, linkage, _) in decls.items() {
            let (prefix, index) = default_name(item);
            let is_private = linkage == Linkage::Private;
            names.insert(item, if is_private { speller.unique(name, prefix, index) } else { spelled(name) });
        }
        Printer { decls, names, speller, slots: Vec::new() }
    }

    /// An unverified module may hold any id.
    fn name(&self, item: Item) -> &str {
        self.names.get(&item).map_or("?", String::as_str)
    }

    /// Everything but the functions that have code.
    pub fn declarations(&self, out: &mut impl Write) -> fmt::Result {
        let decls = self.decls;
        for Binding { name, ty, .. } in decls.bindings.iter() {
            writeln!(out, "extern {}: {ty}", spelled(name))?;
        }
        for (id, function) in decls.functions.entries().filter(|&(id, _)| decls.is_import(id)) {
            let pure = if function.pure { "pure " } else { "" };
            writeln!(out, "import {pure}fn {}{}", self.function(id), decls.signature_of(id))?;
        }
        for (id, Global { initial, linkage, is_per_thread, .. }) in decls.globals.entries() {
            let value =
                if *linkage == Linkage::Import { String::new() } else { format!(" = {}", initial.literal()) };
            let (thread, name) = (if *is_per_thread { "thread " } else { "" }, self.name(Item::Global(id)));
            writeln!(out, "{}{thread}global {name}: {}{value}", linkage.prefix(), initial.ty)?;
        }
        if let Some(memory) = &decls.memory {
            let name = self.name(Item::Memory);
            writeln!(out, "{}memory {name}: {}", memory.linkage.prefix(), size(memory.size))?;
        }
        for (id, table) in decls.tables.entries() {
            let name = self.name(Item::Table(id));
            writeln!(out, "{}table {name}: {} {}", table.linkage.prefix(), table.ty, size(table.size))?;
        }
        for (id, data) in decls.data.entries() {
            self.data(out, data, self.name(Item::Data(id)))?;
        }
        for (id, segment) in decls.segments.entries() {
            writeln!(out, "segment {} = {}", self.name(Item::Segment(id)), quoted(&segment.bytes))?;
        }
        for (id, Tag { linkage, types, .. }) in decls.tags.entries() {
            writeln!(out, "{}tag {}({})", linkage.prefix(), self.name(Item::Tag(id)), type_list(types))?;
        }
        for (id, Elements { ty, items, .. }) in decls.elements.entries() {
            let items = Vec::from_iter(items.iter().map(|item| match *item {
                Element::Null => "null",
                Element::Function(function) => self.function(function),
                Element::Global(global) => self.name(Item::Global(global)),
            }));
            writeln!(out, "elements {}: {ty} = [{}]", self.name(Item::Elements(id)), items.join(", "))?;
        }
        Ok(())
    }

    fn data(&self, out: &mut impl Write, data: &Data, name: &str) -> fmt::Result {
        write!(out, "{}data {}{name}", data.linkage.prefix(), if data.is_const { "const " } else { "" })?;
        if data.linkage == Linkage::Import {
            return writeln!(out);
        } else if data.align != Data::ALIGNMENT {
            write!(out, " align {}", data.align)?;
        }
        let address = |symbol: Symbol| self.operand(OperandKind::Symbol, symbol.into());
        let spell = |item: &DataItem| match *item {
            DataItem::Bytes(ref bytes) => quoted(bytes),
            DataItem::Value(constant) => constant.to_string(),
            DataItem::Address(symbol, 0) => format!("addr {}", address(symbol)),
            DataItem::Address(symbol, addend @ 1..) => format!("addr {} + {addend}", address(symbol)),
            DataItem::Address(symbol, addend) => {
                format!("addr {} - {}", address(symbol), addend.unsigned_abs())
            }
            DataItem::Func(function) => format!("func {}", self.function(function)),
            DataItem::Zero(bytes) => format!("zero {bytes}"),
        };
        match &data.items[..] {
            [] => writeln!(out, " = \"\""),
            [only @ DataItem::Bytes(_)] => writeln!(out, " = {}", spell(only)),
            items => writeln!(out, " = [{}]", Vec::from_iter(items.iter().map(spell)).join(", ")),
        }
    }

    /// Prints a `loc`, unless the location of `pos` is the `current` one. What has no position needs none.
    pub fn loc(
        &self,
        out: &mut impl Write,
        indent: &str,
        pos: Pos,
        current: &mut Option<&'a Location>,
    ) -> fmt::Result {
        let location = self.decls.location(pos);
        if pos == Pos::NONE || std::mem::replace(current, location) == location {
            return Ok(());
        }
        match location {
            Some(Location { file, line, column }) => {
                writeln!(out, "{indent}loc {} {line} {column}", quoted(file.as_bytes()))
            }
            None => writeln!(out, "{indent}loc"),
        }
    }

    /// The functions that have code, with the program last.
    pub fn defined(&self) -> impl Iterator<Item = FunctionId> + use<'a> {
        let decls = self.decls;
        decls.functions.ids().filter(|&id| !decls.is_import(id) && decls.main != Some(id)).chain(decls.main)
    }

    pub fn function(&self, function: FunctionId) -> &str {
        self.name(Item::Function(function))
    }

    /// Prints a function's first line, unless it is the program, and its slots. Returns its code's indent.
    pub fn open(
        &mut self,
        out: &mut impl Write,
        function: FunctionId,
        param_names: &[String],
        slots: &[StackSlot],
    ) -> Result<&'static str, fmt::Error> {
        let is_main = self.decls.main == Some(function);
        if !is_main {
            let (linkage, name) = (self.decls.functions[function].linkage.prefix(), self.function(function));
            writeln!(out, "{linkage}fn {name}{} {{", self.decls.signature_of(function).spelled(param_names))?;
        }
        let indent = if is_main { "" } else { "  " };
        for name in self.slots.drain(..) {
            self.speller.release(&name);
        }
        for (index, StackSlot { name, size, align }) in slots.iter().enumerate() {
            self.slots.push(self.speller.unique(name, "slot", index));
            writeln!(out, "{indent}slot {}: {size} align {align}", self.slots[index])?;
        }
        Ok(indent)
    }

    pub fn close(&self, out: &mut impl Write, function: FunctionId) -> fmt::Result {
        if self.decls.main == Some(function) { Ok(()) } else { writeln!(out, "}}") }
    }

    /// An operand of any kind but those that name a function's constants, labels and locals.
    pub fn operand(&self, kind: OperandKind, Operand(imm, _): Operand) -> String {
        let (decls, id) = (self.decls, imm.part(0));
        let named = |item| self.names.get(&item).cloned();
        let text = match kind {
            OperandKind::Constant
            | OperandKind::Number
            | OperandKind::Label
            | OperandKind::Labels
            | OperandKind::Local => Some(id.to_string()),
            OperandKind::Trap => TrapKind::ALL.get(id as usize).map(TrapKind::to_string),
            OperandKind::String => decls.strings.get(imm.id()).map(|text| quoted(text.as_bytes())),
            OperandKind::Signature => decls.signatures.get(imm.id()).map(Signature::to_string),
            OperandKind::Binding => decls.bindings.get(imm.id()).map(|binding| spelled(&binding.name)),
            OperandKind::Function => named(Item::Function(imm.id())),
            OperandKind::Global => named(Item::Global(imm.id())),
            OperandKind::Table => named(Item::Table(imm.id())),
            OperandKind::Segment => named(Item::Segment(imm.id())),
            OperandKind::Elements => named(Item::Elements(imm.id())),
            OperandKind::Tag => named(Item::Tag(imm.id())),
            OperandKind::Callee => {
                let site = imm.callee().site.and_then(|site| decls.signatures.get(site));
                let types = site.map(|site| Signature::shaped(site.param_shapes(), []).to_string());
                Some(format!("{}{}", self.function(imm.id()), types.unwrap_or_default()))
            }
            OperandKind::Symbol => match imm.symbol() {
                Symbol::Slot(slot) => self.slots.get(slot.index()).cloned(),
                Symbol::Data(data) => named(Item::Data(data)),
                Symbol::Global(global) => named(Item::Global(global)),
                Symbol::Function(function) => named(Item::Function(function)),
            },
        };
        text.unwrap_or_else(|| "?".into())
    }
}

/// A distinct spelling for each of `count` locals or labels.
fn spell_all<I: Id + Ord>(count: usize, names: &BTreeMap<I, String>, prefix: &str) -> Vec<String> {
    let mut speller = Speller::default();
    (0..count)
        .map(|index| speller.unique(names.get(&I::new(index)).map_or("", String::as_str), prefix, index))
        .collect()
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut printer = Printer::new(&self.decls);
        printer.declarations(out)?;
        printer.defined().try_for_each(|function| printer.body(out, function, &self.bodies[function]))
    }
}

impl Printer<'_> {
    /// Prints a function of AIR.
    fn body(&mut self, out: &mut impl Write, function: FunctionId, body: &Body) -> fmt::Result {
        let locals = spell_all(body.locals.len(), &body.local_names, "v");
        let labels = spell_all(body.label_count as usize, &body.label_names, "L");
        let indent = self.open(out, function, &locals, &body.slots)?;
        let param_count = self.decls.signature_of(function).params.len();
        for (name, ty) in locals.iter().zip(body.locals.iter()).skip(param_count) {
            writeln!(out, "{indent}local {name}: {ty}")?;
        }
        let mut location = None;
        for inst in &body.code {
            if inst.opcode == Opcode::Label {
                writeln!(out, "{}:", nth(&labels, inst.imm.part(0)))?;
                continue;
            }
            self.loc(out, indent, inst.pos, &mut location)?;
            write!(out, "{indent}{}", inst.name())?;
            for (index, &kind) in inst.operand_kinds().iter().enumerate() {
                let id = inst.imm.part(index);
                match kind {
                    OperandKind::Constant => match body.constants.get(inst.operand(index)) {
                        Some(constant) => write!(out, " {constant}")?,
                        None => write!(out, " ?")?,
                    },
                    OperandKind::Local => write!(out, " {}", nth(&locals, id))?,
                    OperandKind::Label => write!(out, " {}", nth(&labels, id))?,
                    OperandKind::Labels => {
                        let cases = body.label_lists.get(LabelsId(id)).into_iter().flatten();
                        let cases = Vec::from_iter(cases.map(|label| nth(&labels, label.0)));
                        write!(out, " [{}]", cases.join(", "))?;
                    }
                    // These zeros are left out, as they may be in the text.
                    OperandKind::Number if inst.imm == Imm(0) && inst.intrinsic().is_some() => {}
                    OperandKind::Number if id == 0 && inst.opcode == Opcode::Catch => {}
                    _ => write!(out, " {}", self.operand(kind, inst.operand(index)))?,
                }
            }
            writeln!(out)?;
        }
        self.close(out, function)
    }
}
