//! `--dir` and `--env`: what a WASI program may reach.

use std::ffi::OsString;
use std::path::PathBuf;

use airloom::front::wasm::wasi::Wasi;
use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::os;
use crate::output::{Failure, usage};

#[derive(Args, Default)]
pub struct Grants {
    /// Let a WASI program read and change all in this folder, which it knows as GUEST [default GUEST: HOST]
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = OsStringValueParser::new().try_map(Folder::parse))]
    dir: Vec<Folder>,
    /// Give a WASI program a variable of its environment, which is otherwise empty
    #[arg(long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(Variable::parse))]
    env: Vec<Variable>,
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.dir.is_empty() && self.env.is_empty()
    }

    pub fn given_to(&self, mut wasi: Wasi) -> Result<Wasi, Failure> {
        for Folder { host, guest } in &self.dir {
            wasi = wasi.dir(host, guest).map_err(|error| Failure::io("open the folder", host, &error))?;
        }
        for Variable { name, value } in &self.env {
            wasi = wasi.env(name, value).map_err(|error| usage(error.to_string()))?;
        }
        Ok(wasi)
    }
}

#[derive(Clone)]
struct Folder {
    host: PathBuf,
    guest: Vec<u8>,
}

impl Folder {
    /// The last `::` divides the two, so that any folder of the host can be named.
    fn parse(text: OsString) -> Result<Folder, &'static str> {
        let (host, guest) = os::split_at_last(&text, "::").unwrap_or((&text, &text));
        if host.is_empty() || guest.is_empty() {
            return Err("expected HOST or HOST::GUEST");
        }
        Ok(Folder { host: host.into(), guest: guest.as_encoded_bytes().into() })
    }
}

#[derive(Clone)]
struct Variable {
    name: Vec<u8>,
    value: Vec<u8>,
}

impl Variable {
    fn parse(text: OsString) -> Result<Variable, &'static str> {
        let bytes = text.as_encoded_bytes();
        match bytes.iter().position(|&byte| byte == b'=') {
            Some(at @ 1..) => Ok(Variable { name: bytes[..at].into(), value: bytes[at + 1..].into() }),
            _ => Err("expected NAME=VALUE"),
        }
    }
}
