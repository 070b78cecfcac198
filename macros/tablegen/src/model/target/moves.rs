//! The rows that move a value of each class and size, held against what those rows take.

use super::registers::Registers;
use super::rows::{self, Operand, Row};
use crate::error::{Locate, Result, refuse_at, unique};
use crate::model::types::{Class, Type};
use crate::schema::Text;
use crate::schema::target::MoveRow;
use crate::table::Table;

/// What a move is for.
#[derive(Clone, Copy, PartialEq)]
pub struct Width {
    pub class: Class,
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
    Register(Class),
    Memory { bytes: u8 },
}

impl Side {
    fn is_taken_by(self, operand: &Operand) -> bool {
        match self {
            Side::Register(class) => operand.class == Some(class) && operand.fixed.is_none(),
            Side::Memory { bytes } => operand.memory == Some(bytes) && !operand.needs_alignment,
        }
    }
}

impl std::fmt::Display for Width {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let sign = if self.is_signed { "signed " } else { "" };
        write!(out, "{} {sign}bytes in a {} register", self.bytes, self.class.name())
    }
}

pub(super) fn load(table: &Table, written: &[MoveRow], rows: &[Row]) -> Result<Vec<Moves>> {
    let all: Vec<Moves> = written.iter().map(|row| read(table, row, rows)).collect::<Result<_>>()?;
    let locations = Vec::from_iter(written.iter().map(|row| table.at(&row.class)));
    unique("move of", all.iter().map(|moves| moves.width).zip(&locations))?;

    let of_types =
        Type::all().iter().map(|ty| Width { class: ty.class, bytes: ty.bytes as u8, is_signed: false });
    let field = |bytes, is_signed| Width { class: Class::General, bytes, is_signed };
    for width in of_types.chain([field(1, true), field(2, false), field(2, true)]) {
        if all.iter().all(|moves| moves.width != width) {
            let at = locations.first().cloned().unwrap_or(table.start());
            refuse_at!(at, "`moves` needs a row for {width}");
        }
    }
    Ok(all)
}

fn read(table: &Table, written: &MoveRow, rows: &[Row]) -> Result<Moves> {
    let location = table.at(&written.class);
    let class = Class::read(table, &written.class)?;
    let width = Width { class, bytes: written.bytes, is_signed: written.signed };
    if matches!(width.bytes, 4 | 8) && written.convey.is_none() {
        refuse_at!(location, "a move of {width} needs `convey`");
    }
    let (own, other) = (Side::Register(class), Side::Register(class.other()));
    let memory = Side::Memory { bytes: width.bytes };
    let find = |what: &str, name: &Text, sides: [Side; 2]| {
        let index = rows::find(name, rows).at(&table.at(name))?;
        let row = &rows[index];
        // The allocator puts moves anywhere, between a comparison and its branch too.
        let fits = row.operands.len() == sides.len()
            && sides.iter().zip(&row.operands).all(|(side, operand)| side.is_taken_by(operand))
            && (row.kind, row.flags) == ("plain", "none")
            && (row.needs.is_empty() || row.needs.contains(&Registers::DOUBLED));
        if !fits {
            refuse_at!(
                table.at(name),
                "`{}` is not a plain {what} of {width} that every processor has",
                row.name
            );
        }
        Ok(index)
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
