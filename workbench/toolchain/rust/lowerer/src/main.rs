//! Reads a kernel file as text, without rustc or a GPU.
//!
//! Standard input holds one JSON request. Each answer is a line that starts with `@tileport`, since the
//! tile compiler may print too.

mod lower;
mod modules;
mod outline;

use serde::Deserialize;
use serde_json::Value;

/// The compiler clones syntax trees all the time, and would spend half of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The compiler recurses deeply; the pages are only reserved.
const STACK_BYTES: usize = 1 << 29;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    /// One answer: the launchers' signatures, and whether the file is safe.
    Outline { source: String },
    /// An answer for each item: bytecode, or the reason for none.
    Lower { source: String, arch: String, items: Vec<lower::Item> },
}

fn answer(value: &Value) {
    println!("\n@tileport {value}");
}

fn main() {
    let request = serde_json::from_reader(std::io::stdin().lock()).expect("a request");
    let work = move || match request {
        Request::Outline { source } => answer(&outline::outline(&source)),
        Request::Lower { source, arch, items } => lower::lower_all(&source, &arch, &items, answer),
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(work).expect("a thread").join().unwrap();
}
