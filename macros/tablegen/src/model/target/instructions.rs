//! Reads what each instruction row says about itself. `iced` or `words` checks that against the encodings.

use super::registers::Registers;
use super::rows::{CONTROL_KINDS, Operand, Row, find};
use super::{Encoder, iced, vex, words};
use crate::error::{Checked, Locate, Result, refuse, refuse_at, unique, word};
use crate::model::family::{self, Member};
use crate::model::types::Class;
use crate::model::{names, split_list};
use crate::schema::Text;
use crate::schema::target::{InstructionRow, InstructionTable};
use crate::table::Table;

/// The kinds of which a target has any number of rows.
const COMPUTING_KINDS: [&str; 2] = ["plain", "conditional"];

pub fn load(table: &Table, registers: &Registers, encoder: &Encoder) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for written in table.parse::<InstructionTable>()?.instruction {
        for member in family::members(&written.types, &written.each).at(&table.at(&written.name))? {
            let mut row = read(table, &written, &member, registers)?;
            add_encodings(&mut row, table, &written, &member, registers, encoder)?;
            rows.push(row);
        }
    }
    if let Encoder::Iced(codes) = encoder {
        vex::add_twins(&mut rows, codes, registers);
    }
    unique("instruction", rows.iter().map(|row| (&row.name, &row.location)))?;
    rows.iter().try_for_each(|row| check_stand_ins(row, &rows).at(&row.location))?;
    Ok(rows)
}

/// Adds a row's encodings, and checks it against them.
fn add_encodings(
    row: &mut Row,
    table: &Table,
    written: &InstructionRow,
    member: &Member,
    registers: &Registers,
    encoder: &Encoder,
) -> Result<()> {
    for encoding in &written.encodings {
        member.read(table, encoding, |text| match encoder {
            Encoder::Iced(codes) => iced::add_form(row, text, codes, registers),
            Encoder::Words(vocabulary) => words::add_word(row, text, &vocabulary.kinds),
        })?;
    }
    if written.encodings.is_empty() {
        if !written.sequence && row.kind == "plain" {
            refuse_at!(row.location, "`{}` has no encoding", row.name);
        }
        return Ok(());
    } else if written.sequence {
        refuse_at!(row.location, "a sequence has no encoding");
    }
    match encoder {
        Encoder::Iced(_) => iced::check_row(row, registers).at(&row.location),
        Encoder::Words(vocabulary) => {
            words::check_row(row, vocabulary).at(&row.location)?;
            words::add_needs(row, vocabulary, registers).at(&row.location)
        }
    }
}

fn check_stand_ins(row: &Row, rows: &[Row]) -> Checked<()> {
    if let Some(name) = &row.untied {
        find(name, rows)?;
    }
    let Some(name) = &row.fused else { return Ok(()) };
    let fused = &rows[find(name, rows)?];
    let adds_condition =
        fused.operands.len() == row.operands.len() + 1 && fused.operands[row.operands.len()].condition;
    let only_compares = row.operands.iter().all(|operand| operand.role == "use");
    if adds_condition && only_compares && fused.words.iter().all(|word| word.distance != 0) {
        Ok(())
    } else {
        Err(format!("`{name}` must be a jump that takes the sources of `{}`, and then a condition", row.name))
    }
}

fn read(table: &Table, row: &InstructionRow, member: &Member, registers: &Registers) -> Result<Row> {
    let location = table.at(&row.name);

    let choose = |what, text: &Option<Text>, words: &[&'static str]| {
        table.choice(what, text, words).map(|chosen| chosen.unwrap_or(words[0]))
    };
    let name = member.text(table, &row.name)?;
    let written = member.optional_text(table, &row.operands)?.unwrap_or_default();
    names::check(&name).at(&location)?;
    let at_operands = row.operands.as_ref().map_or(location.clone(), |text| table.at(text));
    let operands = split_list(&written).into_iter().map(|text| operand(text, registers));
    let operands = operands.collect::<Checked<Vec<_>>>().at(&at_operands)?;
    check_roles(&operands, row).at(&at_operands)?;
    Ok(Row {
        doc: member.fill(&row.doc).at(&location)?,
        kind: choose("kind", &row.kind, &[&COMPUTING_KINDS[..], &CONTROL_KINDS].concat())?,
        flags: choose("use of the flags", &row.flags, &["none", "read", "write", "modify"])?,
        prefix: table.choice("prefix", &row.prefix, &["lock", "rep", "fs", "gs"])?,
        clobbers: table.read_all(&row.clobbers, |name| registers.find(name))?,
        commutative: row.commutative,
        untied: member.optional_text(table, &row.untied)?,
        fused: member.optional_text(table, &row.fused)?,
        physical: row.physical,
        forms: Vec::new(),
        words: Vec::new(),
        twins: Vec::new(),
        is_twin: false,
        needs: Vec::new(),
        name,
        location,
        written,
        operands,
    })
}

fn check_roles(operands: &[Operand], row: &InstructionRow) -> Checked<()> {
    let is_any_register = |operand: &Operand| operand.class.is_some() && operand.fixed.is_none();
    for (index, tied) in operands.iter().enumerate().filter(|(_, operand)| operand.role == "tied") {
        let is_its_source = |next: &Operand| {
            let is_register_only = is_any_register(next) && next.memory.is_none() && next.immediate.is_none();
            next.role == "use" && is_register_only && next.class == tied.class
        };
        if !is_any_register(tied) || !operands.get(index + 1).is_some_and(is_its_source) {
            refuse!(
                "`tied` comes right before a `use` of the same class, and both take any register of it and nothing else"
            );
        }
    }
    let has_two_sources = matches!(operands, [result, left, right, ..]
        if result.role != "use" && [left.role, right.role] == ["use"; 2] && left.class == right.class);
    if row.commutative && !has_two_sources {
        Err("a commutative row starts with a definition and two sources".into())
    } else if row.untied.is_some() && !(has_two_sources && operands.len() == 3 && operands[0].role == "tied")
    {
        Err("a row with `untied` has a tied definition and two sources".into())
    } else {
        Ok(())
    }
}

fn operand(text: &str, registers: &Registers) -> Checked<Operand> {
    let rest = text.strip_prefix("implicit ").unwrap_or(text);
    let (role, shapes) = rest
        .trim()
        .split_once(' ')
        .ok_or_else(|| format!("`{text}` is not a role and shapes, such as `use gpr|mem`"))?;
    let mut operand = Operand {
        role: word("role", role, &["use", "def", "tied", "early"])?,
        implicit: rest != text,
        ..Operand::default()
    };
    for shape in shapes.split('|').map(str::trim) {
        match shape {
            "gpr" => operand.class = Some(Class::General),
            "xmm" | "vec" => operand.class = Some(Class::Vector),
            "mem" => operand.memory = Some(0),
            // An empty range, which each encoding widens.
            "imm" => operand.immediate = Some((i64::MAX, i64::MIN)),
            "cond" => operand.condition = true,
            "symbol" => operand.symbol = true,
            "trap" => operand.trap = true,
            register => {
                let shapes = "the shapes are gpr, xmm or vec, mem, imm, cond, symbol, trap and the registers";
                let index =
                    registers.find(register).map_err(|_| format!("unknown shape `{register}`; {shapes}"))?;
                (operand.fixed, operand.class) = (Some(index), Some(registers.class_of(index)));
            }
        }
    }
    if operand.implicit && operand.fixed.is_none() {
        refuse!("`{text}` is implicit, so it must name its register");
    }
    Ok(operand)
}
