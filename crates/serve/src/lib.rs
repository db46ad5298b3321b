//! `collsim serve`: the page's files, and one route that makes a request of the library.

mod assets;
mod call;
mod doorway;
mod guard;
mod reproduce;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
pub use doorway::doorway;

/// Further calls wait for their turn.
const MOST_CALLS: usize = 16;

/// Bound to this machine's own address, and not yet answering.
pub struct Server {
    listener: TcpListener,
    token: Arc<str>,
}

impl Server {
    /// Port 0 is any free one.
    pub fn bind(port: u16) -> io::Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|cause| io::Error::other(cause.to_string()))?;
        let token = format!("{:032x}", u128::from_le_bytes(secret)).into();
        Ok(Self { listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, token })
    }

    pub fn address(&self) -> io::Result<String> {
        Ok(format!("http://{}/?token={}", self.listener.local_addr()?, self.token))
    }

    /// Until the process ends.
    pub fn run(self) -> io::Result<()> {
        let routes = Router::new()
            .route("/", get(assets::index))
            .route("/{token}/call", post(call::answer))
            .route("/{token}/{*name}", get(assets::file))
            .layer(DefaultBodyLimit::max(call::LARGEST.0 as usize))
            .layer(axum::middleware::from_fn_with_state(self.token.clone(), guard::admit))
            .with_state(self.token);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        self.listener.set_nonblocking(true)?;
        runtime.enable_io().enable_time().max_blocking_threads(MOST_CALLS).build()?.block_on(async {
            // Progress comes in small pieces, which must not wait for each other.
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            axum::serve(axum::serve::ListenerExt::tap_io(listener, |it| _ = it.set_nodelay(true)), routes).await
        })
    }
}
