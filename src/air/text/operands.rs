//! Reads what the code of AIR and SSA have in common: slots, locations, and the operands that name declarations.

use super::declarations::Parser;
use super::lexer::Parsed;
use crate::air::{Callee, FunctionId, Item, Operand, Signature, Symbol};
use crate::catalog::{Keyword, OperandKind, TrapKind};
use crate::diag::{Code, Diagnostic, Span};

/// The alignment of a slot that names none.
const SLOT_ALIGNMENT: u32 = 8;

/// Accepts the items of one kind.
macro_rules! pick {
    ($variant:ident) => {
        |item| if let Item::$variant(id) = item { Some(id) } else { None }
    };
}

impl Parser<'_> {
    /// Reads what follows `slot`.
    pub fn slot(&mut self, function: FunctionId) -> Parsed<()> {
        let (span, name) = (self.cursor.span(), self.cursor.name()?);
        let size = self.cursor.after(":")?.number()?;
        let align = if self.cursor.eat("align") { self.cursor.number()? } else { SLOT_ALIGNMENT };
        let slot = self.module.body(function).slot(&name, size, align);
        self.slots.declare(name, span, slot)
    }

    /// Reads a `loc`. With nothing after it, the instructions that follow have no location.
    pub fn loc(&mut self) -> Parsed<()> {
        self.cursor.expect(Keyword::Loc.name())?;
        self.location = None;
        if !self.cursor.at_line_end() {
            let (file, line) = (self.cursor.string()?, self.cursor.number()?);
            let column = if self.cursor.at_line_end() { 0 } else { self.cursor.number()? };
            self.location = Some(self.module.decls_mut().locations.location(&file, line, column));
        }
        Ok(())
    }

    /// Gives the instruction that starts here the location that is in force.
    pub fn locate(&mut self, span: Span) {
        if let Some(location) = self.location.clone() {
            self.module.decls_mut().locations.set(span.into(), location);
        }
    }

    /// Reads an operand of any kind but those that name a function's constants, labels and locals.
    pub fn operand(&mut self, kind: OperandKind) -> Parsed<Operand> {
        let (cursor, items) = (&mut self.cursor, &self.items);
        Ok(match kind {
            OperandKind::Number if cursor.peek(0).starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
                cursor.number()?.into()
            }
            // A number may be left out.
            OperandKind::Number => 0.into(),
            OperandKind::Trap => cursor.choice("trap", TrapKind::ALL, TrapKind::name)?.into(),
            OperandKind::String => self.module.decls_mut().strings.add(cursor.string()?).into(),
            OperandKind::Signature => self.module.signature(cursor.signature(&self.wide)?.0).into(),
            OperandKind::Binding => self.bindings.find(cursor, "extern", Some)?.into(),
            OperandKind::Function => items.find(cursor, "function", Item::function)?.into(),
            OperandKind::Tag => items.find(cursor, "tag", pick!(Tag))?.into(),
            OperandKind::Global => items.find(cursor, "global", pick!(Global))?.into(),
            OperandKind::Table => items.find(cursor, "table", pick!(Table))?.into(),
            OperandKind::Segment => items.find(cursor, "segment", pick!(Segment))?.into(),
            OperandKind::Elements => items.find(cursor, "element list", pick!(Elements))?.into(),
            OperandKind::Callee => self.callee()?.into(),
            OperandKind::Symbol => self.symbol()?.into(),
            OperandKind::Constant | OperandKind::Label | OperandKind::Labels | OperandKind::Local => {
                return Err(Diagnostic::new(Code::Syntax, format!("there is no {kind} to name here"))
                    .at(cursor.span()));
            }
        })
    }

    /// A function's name, and for a variadic one the types of this call's arguments.
    fn callee(&mut self) -> Parsed<Callee> {
        let span = self.cursor.span();
        let function = self.items.find(&mut self.cursor, "function", Item::function)?;
        let declared = self.module.decls.signature_of(function);
        let count = |width| self.wide.spend_if_wide(width).map_err(|error| error.at(span));
        if self.cursor.peek(0) != "(" {
            count(declared.width())?;
            return Ok(function.into());
        }
        let (site, _) = self.cursor.signature(&self.wide)?;
        count(declared.results.len())?;
        let site = Signature::shaped(site.param_shapes(), declared.result_shapes());
        Ok(Callee::variadic(function, self.module.signature(site)))
    }

    /// A slot hides a declaration of the same name.
    fn symbol(&mut self) -> Parsed<Symbol> {
        let start = self.cursor.at;
        if let Some(&slot) = self.slots.0.get(&*self.cursor.name()?) {
            return Ok(slot.into());
        }
        self.cursor.at = start;
        self.items.find(&mut self.cursor, "slot, data, global or function", Item::symbol)
    }
}
