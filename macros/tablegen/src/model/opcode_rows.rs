//! From rows to opcodes: families expanded, and the names in each expansion resolved.

use super::family::{self, Member};
use super::intrinsics::Intrinsic;
use super::names::{self, Named};
use super::opcodes::{Argument, Definition, Expansion, Opcode, StackEffect, Step};
use super::operands::{self, Operand};
use super::types::Type;
use super::{examples, expansion_flow, opcode_examples};
use crate::error::{Checked, Locate, Result, lookup, refuse, refuse_at, unique, word};
use crate::schema::catalog::{OpcodeRow, OpcodeTable};
use crate::table::Table;

/// The opcodes that the verifier, the interpreter and the converter to SSA implement.
const PRIMITIVES: &str = "push jmp jmp_if jmp_if_not label annotate intrinsic slide switch call call_indirect call_ptr \
    tail_call tail_call_indirect ret trap addr catch rethrow exn.new exn.values va.arg";

/// The keywords of declarations, and the opcodes.
pub fn load(table: &Table, intrinsics: &[Intrinsic], traps: &[Named]) -> Result<(Vec<Named>, Vec<Opcode>)> {
    let rows: OpcodeTable = table.parse()?;
    let (keywords, mut opcodes) = (names::named("keyword", table, rows.keyword)?, Vec::new());
    for written in rows.opcode {
        let first = opcodes.len();
        for member in family::members(&written.types, &written.each).at(&table.at(&written.name))? {
            let row = filled(table, &written, &member)?;
            let mut opcode = read(table, &row, &opcodes, intrinsics, traps)?;
            for text in &row.examples {
                let Some(own) = examples::example_for(text, &opcode.row.name) else { continue };
                let example = opcode_examples::parse(own, &opcode, member.ty(), traps).at(&table.at(text))?;
                opcode.examples.push(example);
            }
            opcodes.push(opcode);
        }
        examples::check_prefixes(table, &written.examples, opcodes[first..].iter().map(|it| &*it.row.name))?;
    }
    let of_opcodes = || opcodes.iter().map(|opcode| (&opcode.row.name, &opcode.row.location));
    let all = || intrinsics.iter().map(|row| (&row.name, &row.location)).chain(of_opcodes());
    unique("instruction", all().map(|(name, location)| (names::snake(name), location)))?;
    unique("opcode", of_opcodes().map(|(name, location)| (names::camel(name), location)))?;
    match all().find(|(name, _)| keywords.iter().any(|keyword| keyword.name == **name)) {
        Some((name, location)) => Err(location.error(format!("`{name}` begins a declaration in AIR text"))),
        None => Ok((keywords, opcodes)),
    }
}

/// The row of one member of a family.
fn filled(table: &Table, family: &OpcodeRow, member: &Member) -> Result<OpcodeRow> {
    let mut row = family.clone();
    row.doc = member.fill(&row.doc).at(&table.at(&row.name))?;
    let lists = [&mut row.operands, &mut row.expansion, &mut row.locals, &mut row.pops, &mut row.examples];
    for text in lists.into_iter().flatten().chain([&mut row.name]).chain(&mut row.stack) {
        text.set(member.text(table, text)?);
    }
    Ok(row)
}

/// `opcodes` are those above the row.
fn read(
    table: &Table,
    row: &OpcodeRow,
    opcodes: &[Opcode],
    intrinsics: &[Intrinsic],
    traps: &[Named],
) -> Result<Opcode> {
    let (name, location) = (row.name.to_string(), table.at(&row.name));
    names::check(&name).at(&location)?;
    let operands = operands::load(table, &row.operands)?;
    let (definition, effect) = match (&row.stack, &row.expansion[..], &row.flow) {
        (Some(stack), [], None) if operands.is_empty() => table.read(stack, shuffle)?,
        (None, [_, ..], None) => {
            let scope =
                Scope { opcodes, intrinsics, traps, operands: &operands, labels: vec![], locals: vec![] };
            scope.expansion(table, row)?
        }
        (None, [], Some(flow)) if !PRIMITIVES.split_whitespace().any(|known| known == name) => {
            refuse_at!(
                table.at(flow),
                "no backend implements `{name}`, so it needs `stack` or `expansion` in place of `flow`"
            );
        }
        (None, [], Some(flow)) => {
            let flow = table.read(flow, |flow| word("flow", flow, &["next", "jump", "branch", "exit"]))?;
            let pops = table.read_all(&row.pops, Type::parse)?;
            (Definition::Primitive { flow, pops }, None)
        }
        _ => {
            refuse_at!(
                location,
                "an opcode needs exactly one of `stack` (with no operands), `expansion` and `flow`"
            );
        }
    };
    let misplaced = match definition {
        Definition::Primitive { .. } => None,
        _ if row.raw => Some("`raw`"),
        _ if !row.pops.is_empty() => Some("`pops`"),
        _ => None,
    };
    if let Some(key) = misplaced {
        refuse_at!(location, "{key} goes only with `flow`");
    } else if row.expansion.is_empty() && !row.locals.is_empty() {
        refuse_at!(location, "`locals` goes only with `expansion`");
    }
    let (raw, spelled) = (row.raw, row.spelled.unwrap_or(true));
    let row = Named { name, doc: row.doc.clone(), location };
    Ok(Opcode { row, operands, definition, raw, spelled, effect, examples: Vec::new() })
}

fn shuffle(text: &str) -> Checked<(Definition, Option<StackEffect>)> {
    let (before, after) = text.split_once("--").ok_or("a stack effect looks like `a b -- b a b`")?;
    let before: Vec<&str> = before.split_whitespace().collect();
    if let Some(index) = (0..before.len()).find(|&index| before[..index].contains(&before[index])) {
        refuse!("`{}` stands twice before `--`", before[index]);
    }
    let position = |name| lookup("stack value", name, before.iter().copied()).map(|index| index as u8);
    let pushes: Vec<u8> = after.split_whitespace().map(position).collect::<Checked<_>>()?;
    let effect = StackEffect::of_shuffle(before.len(), &pushes);
    Ok((Definition::Shuffle { written: text.to_owned(), pops: before.len(), pushes }, Some(effect)))
}

/// What the steps of an expansion can name. Only earlier opcodes are in scope, so expansion ends.
struct Scope<'a> {
    opcodes: &'a [Opcode],
    intrinsics: &'a [Intrinsic],
    traps: &'a [Named],
    operands: &'a [Operand],
    labels: Vec<&'a str>,
    locals: Vec<&'a str>,
}

impl<'a> Scope<'a> {
    fn expansion(mut self, table: &Table, row: &'a OpcodeRow) -> Result<(Definition, Option<StackEffect>)> {
        let mut locals = Vec::new();
        for text in &row.locals {
            let (name, ty) = table.read(text, |text| {
                let (name, ty) = text.split_once(':').ok_or("a local looks like `t: i64`")?;
                Ok((name.trim(), Type::parse(ty.trim())?))
            })?;
            self.locals.push(name);
            locals.push(ty);
        }
        for text in &row.expansion {
            let Some(label) = text.trim().strip_suffix(':') else { continue };
            if self.labels.contains(&label) || self.operands.iter().any(|operand| operand.name == label) {
                refuse_at!(table.at(text), "the name `{label}` is already taken in this expansion");
            }
            self.labels.push(label);
        }
        let mut expansion = Expansion {
            written: row.expansion.iter().map(|text| text.to_string()).collect(),
            steps: table.read_all(&row.expansion, |text| self.step(text))?,
            labels: self.labels.len(),
            locals,
        };
        let effect = expansion_flow::follow(&expansion, self.opcodes, self.intrinsics)
            .map_err(|(step, cause)| table.at(&row.expansion[step]).error(cause))?;
        expansion.steps.splice(..0, expansion_flow::zeroing(&expansion, self.intrinsics));
        Ok((Definition::Expansion(expansion), effect))
    }

    fn step(&self, text: &str) -> Checked<Step> {
        let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let name = words.next().ok_or("an empty step")?;
        if let Some(label) = name.strip_suffix(':') {
            let label = Argument::Label(lookup("label", label, self.labels.iter().copied())?);
            return Ok(Step { name: "label".into(), is_intrinsic: false, arguments: vec![label] });
        }
        let spelled = self.opcodes.iter().filter(|opcode| opcode.spelled);
        let known = spelled.map(|opcode| (opcode.row.name.as_str(), &opcode.operands, false));
        let known: Vec<_> =
            known.chain(self.intrinsics.iter().map(|row| (&*row.name, &row.operands, true))).collect();
        let index =
            lookup("instruction (or one defined further down)", name, known.iter().map(|entry| entry.0))?;
        let (_, wanted, is_intrinsic) = known[index];
        let arguments =
            wanted.iter().map(|operand| self.argument(operand, &mut words)).collect::<Checked<_>>()?;
        match words.next() {
            Some(extra) => Err(format!("`{name}` does not take `{extra}`")),
            None => Ok(Step { name: name.to_owned(), is_intrinsic, arguments }),
        }
    }

    fn argument<'t>(&self, wanted: &Operand, words: &mut impl Iterator<Item = &'t str>) -> Checked<Argument> {
        let kind = wanted.kind.name;
        let Some(word) = words.next() else {
            return if kind == "number" {
                Ok(Argument::Number(0))
            } else {
                Err(format!("a {kind} is missing"))
            };
        };
        if let Some(index) = self.operands.iter().position(|operand| operand.name == word) {
            let given = self.operands[index].kind.name;
            if given != kind {
                refuse!("`{word}` is a {given}, but a {kind} is needed here");
            }
            return Ok(Argument::Operand(index));
        }
        match kind {
            "label" => lookup("label", word, self.labels.iter().copied()).map(Argument::Label),
            "local" => lookup("local", word, self.locals.iter().copied()).map(Argument::Local),
            "trap" => names::find("trap", word, self.traps).map(|index| Argument::Number(index as u32)),
            "number" => word.parse().map(Argument::Number).map_err(|_| format!("`{word}` is not a number")),
            "constant" => {
                let ty = Type::parse(word)?;
                let value = words.next().ok_or("the constant's value is missing")?;
                Ok(Argument::Constant(ty, ty.literal(value)?))
            }
            _ => Err(format!("a {kind} must come from this opcode's `operands`, which lack `{word}`")),
        }
    }
}
