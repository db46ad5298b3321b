fn main() {
    // Cargo would not notice a new file.
    println!("cargo::rerun-if-changed=.");
}
