//! Reads what each instruction row says about itself. `iced` or `words` checks that against the encodings.

use super::registers::Registers;
use super::rows::{CONTROL_KINDS, Operand, Row, Twin, find};
use super::{Encoder, iced, vex, words};
use crate::error::{Checked, Locate, Result, unique};
use crate::model::family::{self, Member};
use crate::model::{choice, names, split_list, word};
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
            for encoding in &written.encodings {
                let add = |text: String| match encoder {
                    Encoder::Iced(codes) => iced::add_form(&mut row, &text, codes, registers),
                    Encoder::Words(vocabulary) => words::add_word(&mut row, &text, &vocabulary.kinds),
                };
                member.fill(encoding.get_ref()).and_then(add).at(&table.at(encoding))?;
            }
            let checked = match encoder {
                _ if !written.encodings.is_empty() && written.sequence => {
                    Err("a sequence has no encoding".into())
                }
                _ if written.encodings.is_empty() && (written.sequence || row.kind != "plain") => Ok(()),
                _ if written.encodings.is_empty() => Err(format!("`{}` has no encoding", row.name)),
                Encoder::Iced(_) => iced::check_row(&row, registers),
                Encoder::Words(vocabulary) => words::check_row(&row, vocabulary)
                    .and_then(|()| words::add_needs(&mut row, vocabulary, registers)),
            };
            checked.at(&row.location)?;
            rows.push(row);
        }
    }
    if let Encoder::Iced(codes) = encoder {
        for (index, kind) in (0..rows.len()).flat_map(|index| [(index, Twin::Doubled), (index, Twin::Vex)]) {
            let (twin, place) = (vex::twin(&rows[index], kind, codes, registers), rows.len());
            rows[index].twins.extend(twin.is_some().then_some((kind, place)));
            rows.extend(twin.map(|twin| Row { twins: Vec::new(), ..twin }));
        }
    }
    unique("instruction", rows.iter().map(|row| (row.name.clone(), &row.location)))?;
    rows.iter().try_for_each(|row| check_stand_ins(row, &rows).at(&row.location))?;
    Ok(rows)
}

fn check_stand_ins(row: &Row, rows: &[Row]) -> Checked<()> {
    if let Some(name) = &row.untied {
        find(name, rows)?;
    }
    let Some(name) = &row.fused else { return Ok(()) };
    let fused = &rows[find(name, rows)?];
    let adds_condition = matches!(fused.operands.split_last(), Some((last, own)) if last.condition && own.len() == row.operands.len());
    let only_compares = row.operands.iter().all(|operand| operand.role == "use");
    if adds_condition && only_compares && fused.words.iter().all(|word| word.distance != 0) {
        Ok(())
    } else {
        Err(format!("`{name}` must be a jump that takes the sources of `{}`, and then a condition", row.name))
    }
}

fn read(table: &Table, row: &InstructionRow, member: &Member, registers: &Registers) -> Result<Row> {
    let location = table.at(&row.name);
    let fill = |text: &Text| member.fill(text.get_ref()).at(&table.at(text));
    let choose = |what, text: &Option<Text>, words: &[&'static str]| {
        choice(table, what, text, words).map(|chosen| chosen.unwrap_or(words[0]))
    };
    let (name, written) =
        (fill(&row.name)?, row.operands.as_ref().map(fill).transpose()?.unwrap_or_default());
    names::check(&name).at(&location)?;
    let at_operands = row.operands.as_ref().map_or(location.clone(), |text| table.at(text));
    let operands: Vec<_> = split_list(&written)
        .iter()
        .map(|text| operand(text, registers))
        .collect::<Checked<_>>()
        .at(&at_operands)?;
    check_roles(&operands, row).at(&at_operands)?;
    Ok(Row {
        doc: member.fill(&row.doc).at(&location)?,
        kind: choose("kind", &row.kind, &[&COMPUTING_KINDS[..], &CONTROL_KINDS].concat())?,
        flags: choose("use of the flags", &row.flags, &["none", "read", "write", "modify"])?,
        prefix: choice(table, "prefix", &row.prefix, &["lock", "rep", "fs", "gs"])?,
        clobbers: row
            .clobbers
            .iter()
            .map(|name| registers.find(name.get_ref()).at(&table.at(name)))
            .collect::<Result<_>>()?,
        commutative: row.commutative,
        untied: row.untied.as_ref().map(fill).transpose()?,
        fused: row.fused.as_ref().map(fill).transpose()?,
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
    let is_any_register = |operand: &Operand| operand.is_vector.is_some() && operand.fixed.is_none();
    for (index, tied) in operands.iter().enumerate().filter(|(_, operand)| operand.role == "tied") {
        let is_its_source = |next: &Operand| {
            let is_register_only = is_any_register(next) && next.memory.is_none() && next.immediate.is_none();
            next.role == "use" && is_register_only && next.is_vector == tied.is_vector
        };
        if !is_any_register(tied) || !operands.get(index + 1).is_some_and(is_its_source) {
            return Err("`tied` comes right before a `use` of the same class, and both take any register of it and nothing else".into());
        }
    }
    let has_two_sources = matches!(operands, [result, left, right, ..]
        if result.role != "use" && [left.role, right.role] == ["use"; 2] && left.is_vector == right.is_vector);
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
            "gpr" | "xmm" | "vec" => operand.is_vector = Some(shape != "gpr"),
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
                (operand.fixed, operand.is_vector) = (Some(index), Some(index >= registers.general));
            }
        }
    }
    if operand.implicit && operand.fixed.is_none() {
        return Err(format!("`{text}` is implicit, so it must name its register"));
    }
    Ok(operand)
}
