//! Ring, mesh or torus for 16 packages?

const STUDY: &str = r#"
system = "sip6"
nodes = 16
size = "4KiB..1MiB"
set.sip.topology = ["ring", "mesh", "torus"]
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let sweep = collsim::Study::from_toml(STUDY)?.run(&folder)?;
    sweep.conclusion.iter().for_each(|paragraph| println!("{paragraph}"));
    for row in sweep.rows.iter().filter(|row| row.number("size_bytes") == Some(4096.0)) {
        if let (Some(topology), Some(time)) = (row.text("topology"), row.number("time_us")) {
            println!("{topology} at 4 KiB: {time:.2} us");
        }
    }
    Ok(())
}
