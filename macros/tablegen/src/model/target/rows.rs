//! Instruction rows: what each says about itself. `iced` or `words` checks that against the encodings.

use super::registers::Registers;
use super::{Encoder, iced, vex, words};
use crate::error::{Checked, Locate, Location, Result, lookup, unique};
use crate::model::family::{self, Member};
use crate::model::{choice, names, split_list, word};
use crate::schema::Text;
use crate::schema::target::{InstructionRow, InstructionTable};
use crate::table::Table;

/// The kinds of row that the selector emits by itself. A target has one row of each.
pub const CONTROL_KINDS: [&str; 11] = [
    "entry",
    "call",
    "trap_if",
    "jump",
    "branch",
    "switch",
    "return",
    "tail_call",
    "trap",
    "allocate",
    "thread_address",
];

/// The other kinds, of which a target has any number.
const COMPUTING_KINDS: [&str; 2] = ["plain", "conditional"];

/// A row that is derived from another, and takes its place where the processor allows.
#[derive(Clone, Copy, PartialEq)]
pub enum Twin {
    Doubled,
    Vex,
}

#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub doc: String,
    pub location: Location,
    pub written: String,
    pub operands: Vec<Operand>,
    pub kind: &'static str,
    pub flags: &'static str,
    pub prefix: Option<&'static str>,
    pub clobbers: Vec<usize>,
    pub commutative: bool,
    pub untied: Option<String>,
    pub fused: Option<String>,
    pub physical: bool,
    /// Its encodings, in the one of these lists that the target's encoder fills.
    pub forms: Vec<iced::Form>,
    pub words: Vec<words::Word>,
    /// Indices into the optional features.
    pub needs: Vec<usize>,
    /// Indices into the rows, best first.
    pub twins: Vec<(Twin, usize)>,
    pub is_twin: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Operand {
    pub role: &'static str,
    /// Whether a register is allowed, and if so whether it is a vector register.
    pub is_vector: Option<bool>,
    pub fixed: Option<usize>,
    pub implicit: bool,
    /// The bytes touched in memory, from the encodings.
    pub memory: Option<u8>,
    /// Whether that memory must be aligned to its size.
    pub needs_alignment: bool,
    /// The range of an immediate, from the encodings.
    pub immediate: Option<(i64, i64)>,
    /// Whether only some values of that range can be encoded.
    pub is_sparse: bool,
    pub condition: bool,
    pub symbol: bool,
    pub trap: bool,
}

impl Row {
    /// The indices of the operands that an encoding names, in its order.
    pub fn explicit(&self) -> Vec<usize> {
        let is_tied_source = |index: usize| index > 0 && self.operands[index - 1].role == "tied";
        let is_named = |&index: &usize| {
            !self.operands[index].implicit && !self.operands[index].condition && !is_tied_source(index)
        };
        (0..self.operands.len()).filter(is_named).collect()
    }
}

pub fn find(name: &str, rows: &[Row]) -> Checked<usize> {
    lookup("instruction", name, rows.iter().map(|row| row.name.as_str()))
}

/// The row and operands of a step such as `add32 out, a, b`, if a rule or idiom may use it.
pub fn usable_step<'t>(text: &'t str, rows: &[Row]) -> Checked<(usize, Vec<&'t str>)> {
    let (name, list) = text.split_once(' ').unwrap_or((text, ""));
    let (index, operands) = (find(name, rows)?, split_list(list));
    let row = &rows[index];
    if row.physical || !matches!(row.kind, "plain" | "conditional" | "trap_if") {
        return Err(format!("a rule cannot use `{name}`"));
    } else if operands.len() != row.operands.len() {
        let (wanted, found) = (row.operands.len(), operands.len());
        return Err(format!("`{name}` takes {wanted} operands ({}), not {found}", row.written));
    }
    Ok((index, operands))
}

/// The one row of a kind. `table` is theirs.
pub fn only_of_kind(kind: &str, rows: &[Row], table: &Table) -> Result<usize> {
    let mut found = rows.iter().enumerate().filter(|(_, row)| row.kind == kind);
    match (found.next(), found.next()) {
        (Some((index, _)), None) => Ok(index),
        (_, second) => {
            let at = second.map_or(table.location(0), |(_, row)| row.location.clone());
            Err(at.error(format!("a target has exactly one row of the kind `{kind}`")))
        }
    }
}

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
    row.untied.iter().try_for_each(|name| find(name, rows).map(drop))?;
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
