//! Prints a module as text that parses back to the same module.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::names::{Speller, quoted, spelled};
use crate::air::*;
use crate::base::Id;
use crate::catalog::{Opcode, OperandKind, TrapKind};
use crate::diag::{Location, Pos};

/// A distinct spelling for each declaration.
pub(crate) struct Printer<'a> {
    pub decls: &'a Declarations,
    functions: Vec<String>,
    globals: Vec<String>,
    data: Vec<String>,
    memory: Vec<String>,
    tables: Vec<String>,
    segments: Vec<String>,
    elements: Vec<String>,
    tags: Vec<String>,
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

fn size(Size { min, max }: Size) -> String {
    max.map_or(min.to_string(), |max| format!("{min} max {max}"))
}

impl<'a> Printer<'a> {
    pub fn new(decls: &'a Declarations) -> Printer<'a> {
        // Each kind of declaration, with the prefix for those that have no name.
        let groups: [(&str, Vec<(&String, Linkage)>); 8] = [
            ("f", decls.functions.iter().map(|it| (&it.name, it.linkage)).collect()),
            ("g", decls.globals.iter().map(|it| (&it.name, it.linkage)).collect()),
            ("d", decls.data.iter().map(|it| (&it.name, it.linkage)).collect()),
            ("memory", decls.memory.iter().map(|it| (&it.name, it.linkage)).collect()),
            ("t", decls.tables.iter().map(|it| (&it.name, it.linkage)).collect()),
            ("s", decls.segments.iter().map(|it| (&it.name, Linkage::Private)).collect()),
            ("e", decls.elements.iter().map(|it| (&it.name, Linkage::Private)).collect()),
            ("tag", decls.tags.iter().map(|it| (&it.name, it.linkage)).collect()),
        ];
        // Imports and exports are found by name, so they keep theirs.
        let mut speller = Speller::default();
        for (name, linkage) in groups.iter().flat_map(|(_, group)| group) {
            if *linkage != Linkage::Private {
                speller.reserve(name);
            }
        }
        let [functions, globals, data, memory, tables, segments, elements, tags] =
            groups.map(|(prefix, group)| {
                let spell = |(index, (name, linkage)): (usize, (&String, Linkage))| match linkage {
                    Linkage::Private => speller.unique(name, prefix, index),
                    _ => spelled(name),
                };
                group.into_iter().enumerate().map(spell).collect()
            });
        Printer {
            decls,
            functions,
            globals,
            data,
            memory,
            tables,
            segments,
            elements,
            tags,
            speller,
            slots: Vec::new(),
        }
    }

    /// Everything but the functions that have code.
    pub fn declarations(&self, out: &mut impl Write) -> fmt::Result {
        let decls = self.decls;
        for Binding { name, ty, .. } in decls.bindings.iter() {
            writeln!(out, "extern {}: {ty}", spelled(name))?;
        }
        let functions = decls.functions.iter().zip(&self.functions);
        for (function, name) in functions.filter(|(function, _)| function.linkage == Linkage::Import) {
            let pure = if function.pure { "pure " } else { "" };
            writeln!(out, "import {pure}fn {name}{}", decls.signatures[function.signature])?;
        }
        for (Global { initial, linkage, is_per_thread, .. }, name) in decls.globals.iter().zip(&self.globals)
        {
            let value =
                if *linkage == Linkage::Import { String::new() } else { format!(" = {}", initial.literal()) };
            let thread = if *is_per_thread { "thread " } else { "" };
            writeln!(out, "{}{thread}global {name}: {}{value}", linkage.prefix(), initial.ty)?;
        }
        for (memory, name) in decls.memory.iter().zip(&self.memory) {
            writeln!(out, "{}memory {name}: {}", memory.linkage.prefix(), size(memory.size))?;
        }
        for (table, name) in decls.tables.iter().zip(&self.tables) {
            writeln!(out, "{}table {name}: {} {}", table.linkage.prefix(), table.ty, size(table.size))?;
        }
        for (data, name) in decls.data.iter().zip(&self.data) {
            self.data(out, data, name)?;
        }
        for (segment, name) in decls.segments.iter().zip(&self.segments) {
            writeln!(out, "segment {name} = {}", quoted(&segment.bytes))?;
        }
        for (tag, name) in decls.tags.iter().zip(&self.tags) {
            writeln!(out, "{}tag {name}({})", tag.linkage.prefix(), type_list(&tag.types))?;
        }
        for (list, name) in decls.elements.iter().zip(&self.elements) {
            let items = list.items.iter().map(|item| match item {
                Element::Null => "null",
                Element::Function(function) => self.function(*function),
                Element::Global(global) => nth(&self.globals, global.0),
            });
            writeln!(out, "elements {name}: {} = [{}]", list.ty, items.collect::<Vec<_>>().join(", "))?;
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
        nth(&self.functions, function.0)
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
            OperandKind::Function => Some(nth(&self.functions, id).into()),
            OperandKind::Global => Some(nth(&self.globals, id).into()),
            OperandKind::Table => Some(nth(&self.tables, id).into()),
            OperandKind::Segment => Some(nth(&self.segments, id).into()),
            OperandKind::Elements => Some(nth(&self.elements, id).into()),
            OperandKind::Tag => Some(nth(&self.tags, id).into()),
            OperandKind::Callee => {
                let site = imm.callee().site.and_then(|site| decls.signatures.get(site));
                let types = site.map(|site| Signature::shaped(site.param_shapes(), []).to_string());
                Some(format!("{}{}", nth(&self.functions, id), types.unwrap_or_default()))
            }
            OperandKind::Symbol => {
                let names = match imm.symbol() {
                    Symbol::Slot(_) => &self.slots,
                    Symbol::Data(_) => &self.data,
                    Symbol::Global(_) => &self.globals,
                    Symbol::Function(_) => &self.functions,
                };
                Some(nth(names, id).into())
            }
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
