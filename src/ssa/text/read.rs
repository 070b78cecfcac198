//! Reads the slots, locals, blocks and operations of one function. Values and blocks may be used before they are defined.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::air::text::declarations::{Parser, Pending};
use crate::air::text::lexer::{Cursor, Parsed};
use crate::air::text::names::Scope;
use crate::air::{BlockId, FunctionId, Imm, LocalId, Signature};
use crate::base::{Id, List};
use crate::catalog::{EdgeCount, Intrinsic, OperandKind, SsaOp, Type, TypeSpec};
use crate::diag::{Code, Diagnostic, Span, did_you_mean};
use crate::ssa::{Block, Edge, Function, Node, Value};

type Name<'a> = (Cow<'a, str>, Span);

#[derive(Clone, Copy)]
struct Named {
    value: Value,
    /// Its first use, while it has no definition.
    awaited: Option<Span>,
}

#[derive(Default)]
struct Reader<'a> {
    out: Function,
    values: Scope<'a, Named>,
    blocks: Scope<'a, BlockId>,
    locals: Scope<'a, LocalId>,
    /// Where each block starts in the text.
    starts: Vec<Span>,
    block: BlockId,
}

#[derive(PartialEq)]
enum Line {
    Slot,
    Local,
    Loc,
    Label,
    Operation,
}

fn classify(cursor: &Cursor) -> Line {
    match [0, 1, 2, 3].map(|ahead| cursor.peek(ahead)) {
        [_, ":", ..] | [_, "(", _, ":"] | [_, "(", "\n", _] => Line::Label,
        ["slot", _, ":", _] => Line::Slot,
        ["local", _, ":", _] => Line::Local,
        ["loc", next, ..] if !matches!(next, "=" | ",") => Line::Loc,
        _ => Line::Operation,
    }
}

fn name<'a>(cursor: &mut Cursor<'a>) -> Parsed<Name<'a>> {
    let span = cursor.span();
    Ok((cursor.name()?, span))
}

/// The operations that text spells by their own name.
fn spelled_operations() -> impl Iterator<Item = SsaOp> {
    SsaOp::ALL.iter().copied().filter(|op| op.info().spelled)
}

/// Mistakes are left in `parser.errors`.
pub(super) fn function<'a>(parser: &mut Parser<'a>, pending: Pending<'a>) -> Function {
    let (mut reader, id, earlier_errors) = (Reader::default(), pending.function, parser.errors.len());
    reader.declare(parser, &pending);
    if parser.errors.len() > earlier_errors {
        return reader.out;
    }
    let types = parser.module.decls.signature_of(id).params.clone();
    parser.errors.extend(reader.set_params(pending.params.into_iter().zip(types)).err());
    for &start in &pending.lines {
        parser.cursor.at = start;
        if matches!(classify(&parser.cursor), Line::Label | Line::Loc | Line::Operation) {
            parser.line(|parser| reader.line(parser));
        }
    }
    if parser.errors.is_empty() {
        let finished = reader.finish(parser, id);
        parser.errors.extend(finished.err());
    }
    reader.out
}

impl<'a> Reader<'a> {
    /// Declares the slots and locals, and numbers the blocks. The entry needs no label.
    fn declare(&mut self, parser: &mut Parser<'a>, pending: &Pending) {
        (parser.slots, parser.location) = (Scope::default(), None);
        for &start in &pending.lines {
            parser.cursor.at = start;
            match classify(&parser.cursor) {
                Line::Slot => parser.line(|parser| {
                    parser.cursor.expect("slot")?;
                    parser.slot(pending.function)
                }),
                Line::Local => parser.line(|parser| {
                    parser.cursor.expect("local")?;
                    let (name, span) = name(&mut parser.cursor)?;
                    parser.cursor.expect(":")?;
                    let ty = parser.cursor.ty()?;
                    self.locals.declare(name, span, self.out.locals.add(ty))
                }),
                Line::Label => parser.line(|parser| {
                    let (name, span) = name(&mut parser.cursor)?;
                    parser.cursor.skip_line();
                    self.starts.push(span);
                    self.blocks.declare(name, span, BlockId::new(self.starts.len() - 1))
                }),
                Line::Operation if self.starts.is_empty() => self.starts.push(parser.cursor.span()),
                Line::Operation | Line::Loc => {}
            }
        }
        self.out.blocks.reset(self.starts.len().max(1), Block::default());
        self.out.slots = parser.module.bodies[pending.function].slots.clone();
    }

    fn line(&mut self, parser: &mut Parser<'a>) -> Parsed<()> {
        if classify(&parser.cursor) == Line::Label {
            self.label(&mut parser.cursor)?;
        }
        match classify(&parser.cursor) {
            _ if parser.cursor.at_line_end() => Ok(()),
            Line::Loc => parser.loc(),
            _ => self.operation(parser),
        }
    }

    fn label(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        self.block = self.blocks.find(cursor, "block", Some)?;
        if cursor.peek(0) == "(" {
            if self.block == BlockId::ENTRY {
                let message = "the entry block's parameters are the function's, and are named there";
                return Err(Diagnostic::new(Code::BlockArguments, message).at(cursor.span()));
            }
            let params = cursor.list("(", ")", |cursor| {
                let name = name(cursor)?;
                cursor.expect(":")?;
                Ok((Some(name), cursor.ty()?))
            })?;
            self.set_params(params)?;
        }
        cursor.expect(":")
    }

    fn set_params(&mut self, params: impl IntoIterator<Item = (Option<Name<'a>>, Type)>) -> Parsed<()> {
        let block = self.block;
        let define = |(name, ty)| self.define(name, Node::new(SsaOp::Param, Some(ty), block));
        let params = params.into_iter().map(define).collect::<Parsed<Vec<_>>>()?;
        self.out.blocks[block].params = self.out.values.add(params);
        Ok(())
    }

    fn mention(&mut self, name: Cow<'a, str>, span: Span) -> &mut Named {
        self.values.0.entry(name).or_insert_with(|| Named {
            value: self.out.nodes.add(Node::new(SsaOp::Param, None, self.block)),
            awaited: Some(span),
        })
    }

    fn define(&mut self, name: Option<Name<'a>>, node: Node) -> Parsed<Value> {
        let Some((name, span)) = name.filter(|name| name.0 != "_") else {
            return Ok(self.out.nodes.add(node));
        };
        let Named { value, awaited } = self.mention(name.clone(), span);
        let value = *value;
        if awaited.take().is_none() {
            return Err(Diagnostic::new(Code::DuplicateValue, format!("`{name}` is defined twice")).at(span));
        }
        self.out.nodes[value] = node;
        Ok(value)
    }

    fn operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Value> {
        let is_alone = matches!(cursor.peek(1), "," | ")" | "\n" | "}" | "");
        if !is_alone && Type::ALL.iter().any(|ty| ty.name() == cursor.peek(0)) {
            return cursor.ty().and_then(|ty| cursor.literal(ty)).map(|constant| self.out.constant(constant));
        }
        if cursor.peek(0).starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            return Err(cursor
                .unexpected("a value")
                .hint("a constant has its type, as in `i32 5`".to_owned()));
        }
        name(cursor).map(|(name, span)| self.mention(name, span).value)
    }

    fn operation(&mut self, parser: &mut Parser<'a>) -> Parsed<()> {
        let mut names = Vec::new();
        while matches!(parser.cursor.peek(1), "," | "=") {
            names.push(name(&mut parser.cursor)?);
            if !parser.cursor.eat(",") {
                parser.cursor.at += 1;
                break;
            }
        }
        let (span, mut node) = (parser.cursor.span(), self.opening(parser)?);
        let refuse = |code, message: String| Err(Diagnostic::new(code, message).at(span));
        if self.out.blocks[self.block].terminator != Value::NONE {
            return refuse(
                Code::BadTerminator,
                "this follows its block's terminator, and needs a label".into(),
            );
        }
        parser.locate(span);
        let edges = self.operands_and_edges(&mut parser.cursor, &mut node)?;
        let (decls, is_terminator) = (&parser.module.decls, node.op.info().edges.is_some());
        let mut results = Vec::from_iter(node.ty);
        if node.callee_signature(decls).is_some() {
            node.effects = node.call_effects(decls);
            results.extend(node.call_results(decls).next().filter(|_| !is_terminator));
        }
        results.extend(node.further_results(decls).filter(|_| !is_terminator));
        if !names.is_empty() && names.len() != results.len() {
            let (name, count, named) = (node.name(), results.len(), names.len());
            return refuse(
                Code::SsaResult,
                format!("the number of results of `{name}` is {count}, not {named}"),
            );
        }
        let mut names = names.into_iter();
        let value = self.define(names.next(), Node { ty: results.first().copied(), ..node })?;
        if is_terminator {
            let block = &mut self.out.blocks[self.block];
            (block.terminator, block.edges) = (value, edges);
            return Ok(());
        }
        self.out.append(self.block, [value]);
        for (index, &ty) in results.iter().enumerate().skip(1) {
            let result = self.out.result(value, index, ty);
            let result = self.define(names.next(), result)?;
            self.out.append(self.block, [result]);
        }
        Ok(())
    }

    /// Reads an operation's name and attributes.
    fn opening(&mut self, parser: &mut Parser<'a>) -> Parsed<Node> {
        let (span, name) = (parser.cursor.span(), parser.cursor.word("an operation")?);
        let apply = |intrinsic| Node::apply(intrinsic, Type::Bool, List::default(), self.block);
        let structural = |op| Node::new(op, (op == SsaOp::Addr).then_some(Type::Ptr), self.block);
        let node = Intrinsic::named(name).map(apply);
        let node = node.or_else(|| spelled_operations().find(|op| op.name() == name).map(structural));
        let node = node.ok_or_else(|| {
            let names = Intrinsic::all().map(Intrinsic::name).chain(spelled_operations().map(SsaOp::name));
            let error = Diagnostic::new(Code::UnknownName, format!("unknown operation `{name}`"));
            error.at(span).hint(did_you_mean(name, names))
        })?;
        let mut attributes = SmallVec::<[Imm; 2]>::new();
        for &kind in node.attribute_kinds() {
            attributes.push(match kind {
                OperandKind::Labels => self.out.add_cases(parser.cursor.list("[", "]", Cursor::number)?),
                OperandKind::Local => Imm(self.locals.find(&mut parser.cursor, "local", Some)?.0.into()),
                _ => parser.operand(kind)?.0,
            });
            parser.cursor.eat(",");
        }
        let imm = attributes.into_iter().reduce(|first, second| Imm::pair(first.part(0), second.part(0)));
        Ok(Node { pos: span.into(), imm: imm.unwrap_or_default(), ..node })
    }

    fn operands_and_edges(&mut self, cursor: &mut Cursor<'a>, node: &mut Node) -> Parsed<List<Edge>> {
        let (info, mut args, mut edges) = (node.op.info(), Vec::new(), Vec::new());
        let has_edges = info.edges.is_some_and(|count| count != EdgeCount::None);
        while !cursor.at_line_end() {
            if args.len() + edges.len() > 0 {
                cursor.expect(",")?;
            }
            if !has_edges || args.len() < info.takes.len() {
                args.push(self.operand(cursor)?);
                continue;
            }
            let target = self.blocks.find(cursor, "block", Some)?;
            let mut passed = Vec::new();
            if cursor.peek(0) == "(" {
                passed = cursor.list("(", ")", |cursor| self.operand(cursor))?;
            }
            edges.push(Edge { target, args: self.out.values.add(passed) });
        }
        node.args = self.out.values.add(args);
        Ok(self.out.edges.add(edges))
    }

    fn finish(&mut self, parser: &mut Parser, id: FunctionId) -> Parsed<()> {
        let awaited = self.values.0.iter().filter_map(|(name, named)| Some((name, named.awaited?)));
        if let Some((name, span)) = awaited.min_by_key(|(_, span)| span.start) {
            let defined = self.values.0.iter().filter(|(_, named)| named.awaited.is_none());
            let hint = did_you_mean(name, defined.map(|(name, _)| &**name));
            return Err(Diagnostic::new(Code::UnknownName, format!("there is no value `{name}`"))
                .at(span)
                .hint(hint));
        }
        if let Some(open) = self.out.blocks.iter().position(|block| block.terminator == Value::NONE) {
            let span = self.starts.get(open).copied().or(parser.module.decls.functions[id].pos.into());
            return Err(Diagnostic::new(Code::BadTerminator, "this block has no terminator").at(span));
        }
        self.infer_types(parser);
        // As in AIR, the program's result is inferred.
        if parser.module.decls.main == Some(id) {
            let mut terminators = self.out.blocks.iter().map(|block| block.terminator);
            let exit = terminators.find(|&value| self.out.nodes[value].op == SsaOp::Return);
            let result = exit.and_then(|exit| self.out.nodes[*self.out.args(exit).first()?].ty);
            let signature = parser.module.signature(Signature::new([], Vec::from_iter(result)));
            parser.module.decls_mut().functions[id].signature = signature;
        }
        Ok(())
    }

    /// Types the results of type `any`. They may take it from an operand further down; a cycle of them is
    /// left for the verifier to refuse.
    fn infer_types(&mut self, parser: &Parser) {
        let is_open = |node: &Node| node.intrinsic().is_some_and(|it| it.info().results == [TypeSpec::Any]);
        let mut open: Vec<bool> = self.out.nodes.iter().map(is_open).collect();
        let mut chain = Vec::new();
        for value in self.out.nodes.ids() {
            let mut next = Some(value);
            while let Some(link) = next.filter(|link| std::mem::take(&mut open[link.index()])) {
                chain.push(link);
                next = self.out.args(link).first().copied();
            }
            while let Some(link) = chain.pop() {
                self.out.nodes[link].ty = Some(self.out.any_type(link, &parser.module.decls));
            }
        }
    }
}
