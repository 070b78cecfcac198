//! Reads the locals, slots, labels and instructions of one function.

use smallvec::SmallVec;

use super::declarations::{Parser, Pending};
use super::lexer::{Cursor, Parsed};
use super::names::Scope;
use crate::air::*;
use crate::catalog::{Intrinsic, Keyword, Opcode, OperandKind};
use crate::diag::{Code, Diagnostic, did_you_mean};

struct Reader<'a> {
    function: FunctionId,
    locals: Scope<'a, LocalId>,
    labels: Scope<'a, Label>,
}

pub(super) fn body<'a>(parser: &mut Parser<'a>, pending: Pending<'a>) {
    let mut reader =
        Reader { function: pending.function, locals: Scope::default(), labels: Scope::default() };
    (parser.slots, parser.location) = (Scope::default(), None);
    for (local, param) in (0..).map(LocalId).zip(pending.params) {
        let Some((name, span)) = param else { continue };
        parser.module.body(reader.function).name_local(local, &name);
        parser.errors.extend(reader.locals.declare(name, span, local).err());
    }
    // Locals and slots are read first, wherever they stand.
    for &start in &pending.lines {
        parser.cursor.at = start;
        if is_declaration(&parser.cursor) {
            parser.line(|parser| reader.declaration(parser));
        }
    }
    for &start in &pending.lines {
        parser.cursor.at = start;
        if !is_declaration(&parser.cursor) {
            parser.line(|parser| reader.code(parser));
        }
    }
}

fn is_declaration(cursor: &Cursor) -> bool {
    matches!(cursor.keyword(), Some(Keyword::Local | Keyword::Slot))
}

/// Reads the name of an intrinsic or opcode.
fn operation(cursor: &mut Cursor) -> Parsed<Inst> {
    let (span, name) = (cursor.span(), cursor.word("an instruction")?);
    let opcodes = || Opcode::ALL.iter().copied().filter(|opcode| opcode.info().spelled);
    if let Some(intrinsic) = Intrinsic::named(name) {
        Ok(intrinsic.into())
    } else if let Some(opcode) = opcodes().find(|opcode| opcode.name() == name) {
        Ok(opcode.into())
    } else {
        let names = Intrinsic::all().map(Intrinsic::name).chain(opcodes().map(|opcode| opcode.name()));
        let error = Diagnostic::new(Code::UnknownName, format!("unknown instruction `{name}`"));
        Err(error.at(span).hint(did_you_mean(name, names)))
    }
}

impl<'a> Reader<'a> {
    fn declaration(&mut self, parser: &mut Parser<'a>) -> Parsed<()> {
        if parser.cursor.word("a keyword")? == Keyword::Slot.name() {
            return parser.slot(self.function);
        }
        let (span, name) = (parser.cursor.span(), parser.cursor.name()?);
        let ty = parser.cursor.after(":")?.ty()?;
        let local = parser.module.body(self.function).local(&name, ty);
        self.locals.declare(name, span, local)
    }

    /// Reads a line: any labels, and then perhaps an instruction or a `loc`.
    fn code(&mut self, parser: &mut Parser<'a>) -> Parsed<()> {
        while !parser.cursor.at_line_end() && parser.cursor.peek(1) == ":" {
            let (span, label) = (parser.cursor.span(), self.label(&mut parser.cursor, &mut parser.module)?);
            parser.cursor.at += 1;
            parser.locate(span);
            parser.module.body(self.function).at(span).place(label);
        }
        if parser.cursor.at_line_end() {
            return Ok(());
        } else if parser.cursor.keyword() == Some(Keyword::Loc) {
            return parser.loc();
        }
        let (span, op) = (parser.cursor.span(), operation(&mut parser.cursor)?);
        let mut operands = SmallVec::<[Operand; 2]>::new();
        for &kind in op.operand_kinds() {
            if !operands.is_empty() {
                parser.cursor.eat(",");
            }
            operands.push(match kind {
                OperandKind::Constant => {
                    let constant = parser.cursor.constant()?;
                    parser.module.bodies[self.function].constants.operand(constant)
                }
                OperandKind::Local => self.locals.find(&mut parser.cursor, "local", Some)?.into(),
                OperandKind::Label => self.label(&mut parser.cursor, &mut parser.module)?.into(),
                OperandKind::Labels => {
                    let labels =
                        parser.cursor.list("[", "]", |cursor| self.label(cursor, &mut parser.module))?;
                    parser.module.body(self.function).label_list(&labels).into()
                }
                _ => parser.operand(kind)?,
            });
        }
        parser.locate(span);
        parser.module.body(self.function).at(span).append(Inst::new(op, &operands));
        Ok(())
    }

    /// A label exists from its first mention; the verifier sees to it that each is placed once.
    fn label(&mut self, cursor: &mut Cursor<'a>, module: &mut Module) -> Parsed<Label> {
        let entry = self.labels.0.entry(cursor.name()?);
        Ok(*entry.or_insert_with_key(|name| module.body(self.function).label(name)))
    }
}
