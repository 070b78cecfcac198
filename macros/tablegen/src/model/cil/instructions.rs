//! The instructions of IL, and what each does to the types on the stack.

use super::library::{Library, Shape, Ty};
use crate::error::{Checked, Location, Result, refuse};
use crate::schema::cil::IlInstructionRow;
use crate::table::Table;

pub struct Instruction {
    pub name: String,
    pub code: u16,
    pub operand: Option<&'static str>,
    pub effects: Vec<Effect>,
    pub stops: bool,
    pub location: Location,
}

pub struct Effect {
    written: String,
    pub pops: Vec<Pattern>,
    pub pushes: Vec<Pattern>,
}

/// A word of an effect. Within one effect, `Any`, `Number` and `Integer` stand for one type.
#[derive(Clone, Copy)]
pub enum Pattern {
    Fixed(Ty),
    Any,
    Number,
    Integer,
    Object,
    Array,
    /// The type that the instruction names, in this shape.
    Named(Shape),
}

impl Instruction {
    pub fn read(table: &Table, row: &IlInstructionRow, library: &Library) -> Result<Instruction> {
        Ok(Instruction {
            name: row.name.to_string(),
            code: row.code,
            operand: table.choice("operand", &row.operand, &["label", "method", "field", "type"])?,
            effects: table.read_all(&row.effects, |text| Effect::read(text, library))?,
            stops: row.stops,
            location: table.at(&row.name),
        })
    }

    /// Applies the first of its effects that fits. `named` is the type that follows it.
    pub fn apply(&self, stack: &mut Vec<Ty>, named: Option<Ty>, library: &Library) -> Checked<()> {
        if self.effects.is_empty() {
            refuse!("only the compiler writes this instruction");
        }
        if self.effects.iter().any(|effect| effect.apply(stack, named, library).is_some()) {
            return Ok(());
        }
        let effects = Vec::from_iter(self.effects.iter().map(|effect| &*effect.written)).join("` or `");
        Err(format!("its effect is `{effects}`, but the stack holds {}", library.spell(stack)))
    }
}

impl Effect {
    fn read(text: &str, library: &Library) -> Checked<Effect> {
        let (pops, pushes) = text.split_once("--").ok_or("an effect is written `BEFORE -- AFTER`")?;
        let pattern = |word| {
            Ok(match word {
                "A" => Pattern::Any,
                "N" => Pattern::Number,
                "I" => Pattern::Integer,
                "O" => Pattern::Object,
                "O[]" => Pattern::Array,
                "T" => Pattern::Named(Shape::Plain),
                "T[]" => Pattern::Named(Shape::Array),
                "T&" => Pattern::Named(Shape::Reference),
                _ => Pattern::Fixed(library.ty(word)?),
            })
        };
        let [pops, pushes] =
            [pops, pushes].map(|side| side.split_whitespace().map(pattern).collect::<Checked<Vec<_>>>());
        Ok(Effect { written: text.to_owned(), pops: pops?, pushes: pushes? })
    }

    fn apply(&self, stack: &mut Vec<Ty>, named: Option<Ty>, library: &Library) -> Option<()> {
        let (kept, mut bound) = (stack.len().checked_sub(self.pops.len())?, None);
        let shaped = |shape| named.map(|ty| Ty { shape, ..ty });
        for (pattern, &ty) in self.pops.iter().zip(&stack[kept..]) {
            let is_among = |keys: &[&str]| keys.iter().any(|key| library.ty(key) == Ok(ty));
            let mut is_bound = || *bound.get_or_insert(ty) == ty;
            let fits = match *pattern {
                Pattern::Fixed(wanted) => library.fits(ty, wanted),
                Pattern::Any => is_bound(),
                Pattern::Number => is_among(&["i32", "i64", "f32", "f64"]) && is_bound(),
                Pattern::Integer => is_among(&["i32", "i64"]) && is_bound(),
                Pattern::Object => library.is_object(ty),
                Pattern::Array => ty.shape == Shape::Array,
                Pattern::Named(shape) => library.fits(ty, shaped(shape)?),
            };
            if !fits {
                return None;
            }
        }
        let pushed = self.pushes.iter().map(|pattern| match *pattern {
            Pattern::Fixed(ty) => Some(library.on_stack(ty)),
            Pattern::Named(shape) => shaped(shape).map(|ty| library.on_stack(ty)),
            _ => bound,
        });
        let pushed: Vec<Ty> = pushed.collect::<Option<_>>()?;
        stack.splice(kept.., pushed);
        Some(())
    }
}
