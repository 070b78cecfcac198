//! A small language on the AIR builder: integers in postfix notation, with `x` and `N times … end`.

use airloom::air::Module;
use airloom::backend::object::{Image, Output};
use airloom::catalog::Type;
use airloom::diag::{Code, Diagnostic, Diagnostics, Source, Span};
use airloom::engine::Input;
use airloom::runtime::Store;
use airloom::{Engine, Error, Value};

/// Each instruction gets its word's position, so the verifier's messages and traps point into the text.
fn lower(text: &str) -> Result<Module, Diagnostic> {
    let mut module = Module::new();
    let x = module.binding("x", Type::I64);
    let (mut code, mut loops) = (module.main(), Vec::new());
    for word in text.split_whitespace() {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let span = Span::from(start..start + word.len());
        let refuse = |message| Diagnostic::new(Code::Syntax, message).at(span);
        code.at(span);
        match word {
            "x" => code.extern_get(x),
            "+" => code.i64_add(),
            "-" => code.i64_sub(),
            "*" => code.i64_mul(),
            "/" => code.i64_div_s(),
            "dup" => code.dup(),
            "times" => {
                let (left, again, done) = (code.local("", Type::I64), code.label(""), code.label(""));
                loops.push((left, again, done));
                code.local_set(left).place(again).local_get(left).push(0i64).i64_le_s().jmp_if(done)
            }
            "end" => {
                let (left, again, done) = loops.pop().ok_or_else(|| refuse("this `end` has no `times`"))?;
                code.local_get(left).push(1i64).i64_sub().local_set(left).jmp(again).place(done)
            }
            _ => code.push(word.parse::<i64>().map_err(|_| refuse("this is no word of the language"))?),
        };
    }
    if loops.is_empty() { Ok(module) } else { Err(Diagnostic::new(Code::Syntax, "a `times` has no `end`")) }
}

fn input(text: &str) -> Result<Input, Diagnostics> {
    let source = Source::new("postfix", text);
    let module = lower(source.text()).map_err(|error| Diagnostics::from(error).in_source(&source))?;
    Ok(Input::new(module, Some(source)))
}

fn run(engine: &Engine, text: &str, x: i64) -> Result<Option<Value>, Error> {
    let program = engine.compile(input(text)?)?;
    let mut store = Store::new();
    let instance = store.instantiate(&program, |_, _| None)?;
    store.run(instance, &mut [x.into()])
}

fn build(engine: &Engine, text: &str, x: i64) -> Result<Image, Diagnostics> {
    engine.build(input(text)?)?.set("x", x)?.link(Output::Executable)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (engine, text) = (Engine::default(), "1 10 times x * end 24 -");
    assert_eq!(run(&engine, text, 2)?, Some(Value::I64(1000)));
    for mistake in ["x +", "100 x /"] {
        println!("{}", run(&engine, mistake, 0).expect_err("it is refused, or traps"));
    }
    let path = std::env::current_exe()?.with_file_name("thousand");
    build(&engine, text, 2)?.save(&path)?;
    println!("now run {}", path.display());
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        let path = std::env::current_exe().unwrap().with_file_name("thousand");
        assert_eq!(std::process::Command::new(path).output().unwrap().stdout, b"1000\n");
    }
}
