//! Reads a kernel file as text, without rustc or a GPU.
//!
//! Each line of standard input is a JSON request. Each answer is a line that starts with `@tileport`, since
//! the tile compiler may print too.

mod lower;
mod modules;
mod outline;
mod outputs;

use serde::Deserialize;
use serde_json::{json, Value};

/// The compiler clones syntax trees all the time, and would spend half of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The compiler recurses deeply; the pages are only reserved.
const STACK_BYTES: usize = 1 << 29;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    /// Answered with the launchers' signatures, and whether the file is safe.
    Outline { source: String },
    /// Names the file that later items are of. It has no answer.
    Open { source: String, arch: String },
    /// Answered with bytecode and its row for a table of cubins, or with the reason for none.
    Lower(lower::Item),
    /// Answered at once, with a text that is equal for the items that share one compilation.
    Identify(lower::Item),
}

fn answer(value: &Value) {
    println!("\n@tileport {value}");
}

fn serve() {
    let mut lowerer = Err(json!({"failed": "no file is open"}));
    for line in std::io::stdin().lines() {
        match serde_json::from_str(&line.expect("a line")).expect("a request") {
            Request::Outline { source } => answer(&outline::outline(&source)),
            Request::Open { source, arch } => lowerer = lower::Lowerer::new(&source, arch),
            Request::Lower(item) => match &mut lowerer {
                Ok(lowerer) => answer(&lowerer.lower(&item).unwrap_or_else(|failure| failure)),
                Err(failure) => answer(failure),
            },
            Request::Identify(item) => answer(&json!(lowerer.as_ref().ok().and_then(|open| open.identify(&item)))),
        }
    }
}

fn main() {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(serve).expect("a thread").join().unwrap();
}
