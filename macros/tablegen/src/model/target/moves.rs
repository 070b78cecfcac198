//! The rows that move a value of each class and size, held against what those rows take.

use super::registers::Registers;
use super::rows::{self, Operand, Row};
use crate::error::{Locate, Result, unique};
use crate::model::types::Type;
use crate::model::word;
use crate::schema::Text;
use crate::schema::target::MoveRow;
use crate::table::Table;

/// What a move is for.
#[derive(Clone, Copy, PartialEq)]
pub struct Width {
    pub is_vector: bool,
    pub bytes: u8,
    pub is_signed: bool,
}

/// Indices into the rows.
pub struct Moves {
    pub width: Width,
    pub load: usize,
    pub store: usize,
    pub copy: usize,
    pub convey: Option<usize>,
    pub swap: Option<usize>,
}

/// What one operand of a move must take.
#[derive(Clone, Copy)]
enum Side {
    Register { is_vector: bool },
    Memory { bytes: u8 },
}

impl Side {
    fn is_taken_by(self, operand: &Operand) -> bool {
        match self {
            Side::Register { is_vector } => operand.is_vector == Some(is_vector) && operand.fixed.is_none(),
            Side::Memory { bytes } => operand.memory == Some(bytes) && !operand.needs_alignment,
        }
    }
}

impl std::fmt::Display for Width {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (sign, class) =
            (if self.is_signed { "signed " } else { "" }, CLASSES[usize::from(self.is_vector)]);
        write!(out, "{} {sign}bytes in a {class} register", self.bytes)
    }
}

const CLASSES: [&str; 2] = ["general", "vector"];

pub(super) fn load(table: &Table, written: &[MoveRow], rows: &[Row]) -> Result<Vec<Moves>> {
    let all: Vec<Moves> = written.iter().map(|row| read(table, row, rows)).collect::<Result<_>>()?;
    let locations = Vec::from_iter(written.iter().map(|row| table.at(&row.class)));
    unique("move of", all.iter().map(|moves| moves.width.to_string()).zip(&locations))?;

    let of_types = Type::all().iter().map(|ty| (ty.is_vector(), ty.bytes as u8, false));
    let of_narrow_fields = [(false, 1, true), (false, 2, false), (false, 2, true)];
    for (is_vector, bytes, is_signed) in of_types.chain(of_narrow_fields) {
        let width = Width { is_vector, bytes, is_signed };
        if all.iter().all(|moves| moves.width != width) {
            let at = locations.first().cloned().unwrap_or(table.location(0));
            return Err(at.error(format!("`moves` needs a row for {width}")));
        }
    }
    Ok(all)
}

fn read(table: &Table, written: &MoveRow, rows: &[Row]) -> Result<Moves> {
    let location = table.at(&written.class);
    let is_vector = word("class", written.class.get_ref(), &CLASSES).at(&location)? == "vector";
    let width = Width { is_vector, bytes: written.bytes, is_signed: written.signed };
    if matches!(width.bytes, 4 | 8) && written.convey.is_none() {
        return Err(location.error(format!("a move of {width} needs `convey`")));
    }
    let (own, other) = (Side::Register { is_vector }, Side::Register { is_vector: !is_vector });
    let memory = Side::Memory { bytes: width.bytes };
    let find = |what: &str, name: &Text, sides: [Side; 2]| {
        let index = rows::find(name.get_ref(), rows).at(&table.at(name))?;
        let row = &rows[index];
        // The allocator puts moves anywhere, between a comparison and its branch too.
        let fits = row.operands.len() == sides.len()
            && sides.iter().zip(&row.operands).all(|(side, operand)| side.is_taken_by(operand))
            && (row.kind, row.flags) == ("plain", "none")
            && (row.needs.is_empty() || row.needs.contains(&Registers::DOUBLED));
        let cause = || format!("`{}` is not a plain {what} of {width} that every processor has", row.name);
        fits.then_some(index).ok_or_else(cause).at(&table.at(name))
    };
    Ok(Moves {
        width,
        load: find("load", &written.load, [own, memory])?,
        store: find("store", &written.store, [memory, own])?,
        copy: find("copy", &written.copy, [own, own])?,
        convey: written.convey.as_ref().map(|name| find("copy", name, [own, other])).transpose()?,
        swap: written.swap.as_ref().map(|name| find("swap", name, [own, own])).transpose()?,
    })
}
