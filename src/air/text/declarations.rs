//! Reads a module's declarations. Code is left for a second pass, so order is free.

use super::lexer::{Cursor, Kind, Parsed};
use super::names::Scope;
use super::signature::ParamNames;
use crate::Limits;
use crate::air::*;
use crate::catalog::{Constant, Keyword, Type};
use crate::diag::{Allowance, Code, Diagnostic, Location};

/// After this many errors the rest of the text is not read.
const MOST_ERRORS: usize = 20;

/// The code of a function, still unread.
pub(crate) struct Pending<'a> {
    pub function: FunctionId,
    pub params: ParamNames<'a>,
    /// The first token of each line.
    pub lines: Vec<usize>,
}

pub(crate) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub module: Module,
    pub errors: Vec<Diagnostic>,
    /// The slots of the function being read.
    pub slots: Scope<'a, SlotId>,
    /// What the function's last `loc` has given.
    pub location: Option<Location>,
    pub(super) items: Scope<'a, Item>,
    pub(super) bindings: Scope<'a, BindingId>,
    /// The lists of elements and data, by their first token; they may name what is declared further down.
    lists: Vec<(Item, usize)>,
    /// What the signatures and calls so far have moved.
    pub(super) wide: Allowance,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, limits: &Limits) -> Result<Parser<'a>, Vec<Diagnostic>> {
        Ok(Parser {
            cursor: Cursor::new(text).map_err(|error| vec![error])?,
            module: Module::new(),
            errors: Vec::new(),
            slots: Scope::default(),
            items: Scope::default(),
            bindings: Scope::default(),
            lists: Vec::new(),
            location: None,
            wide: Allowance::wide_values(limits),
        })
    }

    /// Reads one line with `read`; an error is kept, and the rest of the line skipped.
    pub fn line(&mut self, read: impl FnOnce(&mut Self) -> Parsed<()>) {
        if self.errors.len() < MOST_ERRORS
            && !self.wide.is_exceeded()
            && let Err(error) = read(self).and_then(|()| self.cursor.end_line())
        {
            self.errors.push(error);
        }
        self.cursor.skip_line();
    }

    /// Declares everything, and returns the code to read: none, if a declaration was wrong.
    pub fn declarations(&mut self) -> Vec<Pending<'a>> {
        let (mut pending, mut main) = (Vec::new(), Vec::new());
        self.cursor.skip_newlines();
        while self.cursor.kind() != Kind::End {
            let start = self.cursor.at;
            self.line(|parser| {
                if parser.cursor.peek(0) == "}" {
                    return Err(
                        Diagnostic::new(Code::Syntax, "this `}` closes nothing").at(parser.cursor.span())
                    );
                }
                match parser.cursor.keyword() {
                    None | Some(Keyword::Local | Keyword::Slot | Keyword::Loc) => {
                        main.push(start);
                        parser.skip_code();
                        Ok(())
                    }
                    Some(keyword) => {
                        parser.declaration(keyword, &mut pending).inspect_err(|_| parser.skip_body())
                    }
                }
            });
            // Skipping a line stops at a `}`, so one that closes nothing is still there.
            if self.cursor.at == start {
                self.cursor.at += 1;
            }
            self.cursor.skip_newlines();
        }
        for (list, start) in std::mem::take(&mut self.lists) {
            self.cursor.at = start;
            self.line(|parser| match list {
                Item::Elements(list) => parser.elements(list),
                Item::Data(data) => parser.data_items(data),
                _ => unreachable!("nothing else has a list"),
            });
        }
        if !main.is_empty() {
            self.module.main();
        }
        if let Some(function) = self.module.decls.main {
            pending.push(Pending { function, params: Vec::new(), lines: main });
        }
        if self.errors.is_empty() { pending } else { Vec::new() }
    }

    /// Leaves the list that starts here until everything is declared.
    pub(super) fn put_off(&mut self, owner: Item) {
        self.lists.push((owner, self.cursor.at));
        self.skip_code();
    }

    /// Skips a line, and the lines that an open bracket carries it onto.
    fn skip_code(&mut self) {
        let mut open = 0usize;
        while !self.cursor.at_line_end() || open > 0 && self.cursor.kind() == Kind::Newline {
            match self.cursor.peek(0) {
                "[" | "(" => open += 1,
                "]" | ")" => open = open.saturating_sub(1),
                _ => {}
            }
            self.cursor.at += 1;
        }
    }

    /// Skips the braces that a faulty declaration opens, so that their `}` is not blamed too.
    fn skip_body(&mut self) {
        while !self.cursor.at_line_end() && self.cursor.peek(0) != "{" {
            self.cursor.at += 1;
        }
        if self.cursor.peek(0) == "{" {
            _ = self.braced_lines();
        }
    }

    /// Reads a declaration, which starts with `keyword`. The code of a function goes to `pending`.
    fn declaration(&mut self, mut keyword: Keyword, pending: &mut Vec<Pending<'a>>) -> Parsed<()> {
        use Keyword::*;
        self.cursor.at += 1;
        let linkage = match keyword {
            Import => Linkage::Import,
            Export => Linkage::Export,
            _ => Linkage::Private,
        };
        let pure = linkage == Linkage::Import && self.cursor.eat("pure");
        if linkage != Linkage::Private {
            let linkable: &[Keyword] =
                if pure { &[Fn] } else { &[Fn, Global, Thread, Data, Memory, Table, Tag] };
            keyword = self.cursor.choice("declaration", linkable, Keyword::name)?;
        }
        if keyword == Thread {
            self.cursor.expect(Global.name())?;
        }
        let is_const = keyword == Data && self.cursor.eat_const();
        let (span, name) = (self.cursor.span(), self.cursor.name()?);
        let (cursor, module, pos) = (&mut self.cursor, &mut self.module, span.into());
        let item = match keyword {
            Extern => {
                let binding = module.binding(&name, cursor.after(":")?.ty()?);
                return self.bindings.declare(name, span, binding);
            }
            Fn => {
                let (signature, params) = cursor.signature(&self.wide)?;
                let function = module.function(&name, signature, linkage);
                let declared = &mut module.decls_mut().functions[function];
                (declared.pos, declared.pure) = (pos, pure);
                if linkage != Linkage::Import {
                    pending.push(Pending { function, params, lines: self.braced_lines()? });
                }
                Item::Function(function)
            }
            Global | Thread => {
                let ty = cursor.after(":")?.ty()?;
                let has_value = linkage != Linkage::Import && cursor.eat("=");
                let initial = if has_value { cursor.literal(ty)? } else { Constant::zero(ty) };
                let global = module.global(&name, initial, linkage);
                let declared = &mut module.decls_mut().globals[global];
                (declared.pos, declared.is_per_thread) = (pos, keyword == Thread);
                Item::Global(global)
            }
            Data => {
                let data = module.data(&name, [], linkage);
                let declared = module.data_mut(data);
                (declared.pos, declared.is_const) = (pos, is_const);
                self.data(data, linkage)?;
                Item::Data(data)
            }
            Tag => {
                let types =
                    if cursor.peek(0) == "(" { cursor.list("(", ")", Cursor::ty)? } else { Vec::new() };
                let tag = module.tag(&name, types, linkage);
                module.decls_mut().tags[tag].pos = pos;
                Item::Tag(tag)
            }
            Segment => Item::Segment(module.segment(&name, cursor.after("=")?.bytes()?)),
            Memory => {
                let size = cursor.after(":")?.size()?;
                let memory = Storage { name: name.to_string(), ty: Type::I32, size, linkage, pos };
                if module.decls_mut().memory.replace(memory).is_some() {
                    return Err(
                        Diagnostic::new(Code::BadDeclaration, "a module has at most one memory").at(span)
                    );
                }
                Item::Memory
            }
            Table => {
                let ty = cursor.after(":")?.ty()?;
                let table = module.table(&name, ty, cursor.size()?, linkage);
                module.decls_mut().tables[table].pos = pos;
                Item::Table(table)
            }
            Import | Export | Local | Slot | Loc => unreachable!("these start no item"),
            Elements => {
                let list = module.elements(&name, cursor.after(":")?.ty()?, Vec::new());
                module.decls_mut().elements[list].pos = pos;
                cursor.expect("=")?;
                self.put_off(Item::Elements(list));
                Item::Elements(list)
            }
        };
        self.items.declare(name, span, item)
    }

    /// Skips a body in braces, and gives the first token of each of its lines.
    fn braced_lines(&mut self) -> Parsed<Vec<usize>> {
        self.cursor.skip_newlines();
        let (open, mut lines) = (self.cursor.span(), Vec::new());
        self.cursor.expect("{")?;
        loop {
            self.cursor.skip_newlines();
            if self.cursor.eat("}") {
                return Ok(lines);
            } else if self.cursor.kind() == Kind::End {
                return Err(Diagnostic::new(Code::Syntax, "this `{` is never closed").at(open));
            }
            lines.push(self.cursor.at);
            self.skip_code();
        }
    }

    fn elements(&mut self, list: ElementsId) -> Parsed<()> {
        let element = |item| match item {
            Item::Function(function) => Some(Element::Function(function)),
            Item::Global(global) => Some(Element::Global(global)),
            _ => None,
        };
        self.module.decls_mut().elements[list].items =
            self.cursor.list("[", "]", |cursor| match cursor.eat("null") {
                true => Ok(Element::Null),
                false => self.items.find(cursor, "function or global", element),
            })?;
        Ok(())
    }
}

impl Cursor<'_> {
    fn size(&mut self) -> Parsed<Size> {
        Ok(Size { min: self.number()?, max: self.eat("max").then(|| self.number()).transpose()? })
    }
}
