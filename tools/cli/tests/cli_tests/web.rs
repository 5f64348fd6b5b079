//! Clients for the HTTP API and the console of a running server.

use std::io;
use std::net::TcpStream;

use http::HeaderMap;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::support::{Running, Sandbox, connect};

pub(crate) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

pub(crate) struct Api {
    url: String,
    pub key: String,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Sandbox {
    pub(crate) fn serve_with_web(&self) -> Running {
        self.spawn("listings-mirror serve --data-dir mirror --web-listen 127.0.0.1:0")
    }

    /// Makes a key with these arguments, and a client that sends it.
    pub(crate) fn api(&self, server: &Running, key_arguments: &str) -> Api {
        let url = server.announced("HTTP API at ");
        let created = self.rows(&format!("key create {key_arguments}"));
        Api {
            url,
            key: created[0]["key"].as_str().unwrap().to_owned(),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            runtime: Runtime::new().unwrap(),
        }
    }
}

impl Api {
    async fn request(&self, path: &str) -> Answer {
        let request = self.client.get(format!("{}{path}", self.url));
        let response = request.bearer_auth(&self.key).send().await.unwrap();
        Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.json().await.unwrap(),
        }
    }

    /// Sends the same request many times at once.
    pub(crate) fn flood(&self, path: &str, times: usize) -> Vec<Answer> {
        let requests = (0..times).map(|_| self.request(path));
        self.runtime.block_on(futures::future::join_all(requests))
    }

    /// It waits out the rate limit.
    pub(crate) fn ask(&self, path: &str) -> Answer {
        let ask = || Some(self.runtime.block_on(self.request(path)));
        crate::support::eventually(path, || ask().filter(|answer| answer.status != 429))
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        let answer = self.ask(path);
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        answer.body
    }

    /// Follows `next` to the end. The path has a query already.
    #[track_caller]
    pub(crate) fn every_page(&self, path: &str) -> Vec<Value> {
        let (mut rows, mut page) = (Vec::new(), self.get(path));
        loop {
            rows.extend(page["data"].as_array().unwrap().clone());
            match page["next"].as_str() {
                Some(next) if page["more"] != false => {
                    page = self.get(&format!("{path}&after={next}"));
                }
                _ => return rows,
            }
        }
    }
}

/// An answer of the console.
pub(crate) struct Page {
    pub status: u16,
    head: String,
    pub text: String,
}

impl Page {
    fn header(&self, name: &str) -> &str {
        let value = self.head.lines().find_map(|line| line.strip_prefix(name));
        value.unwrap_or_default().trim_start_matches(": ")
    }

    pub(crate) fn location(&self) -> &str {
        self.header("location")
    }
}

/// Someone in the console, who keeps their first cookie whatever they are told.
#[derive(Clone, Default)]
pub(crate) struct Visitor {
    url: String,
    pub cookie: String,
    form_token: String,
}

impl Visitor {
    pub(crate) fn with_cookie(url: &str, cookie: &str) -> Self {
        let mut visitor = Self::default().at(url);
        visitor.cookie = cookie.to_owned();
        let page = visitor.get("/").text;
        if let Some((_, rest)) = page.split_once(r#"name="form_token" value=""#) {
            visitor.form_token = rest.split('"').next().unwrap().to_owned();
        }
        visitor
    }

    #[track_caller]
    pub(crate) fn with_key(url: &str, key: &str) -> Self {
        let stranger = Self::default().at(url);
        Self::let_in_by(url, &stranger.post("/sign-in", &format!("key={key}")))
    }

    #[track_caller]
    pub(crate) fn with_link(link: &str) -> Self {
        let (url, path) = link.split_at(link.find("/sign-in").unwrap());
        Self::let_in_by(url, &Self::default().at(url).get(path))
    }

    #[track_caller]
    fn let_in_by(url: &str, answer: &Page) -> Self {
        let cookie = answer.header("set-cookie").split(';').next().unwrap();
        let visitor = Self::with_cookie(url, cookie);
        assert!(!visitor.form_token.is_empty(), "{}", answer.head);
        visitor
    }

    /// The same cookie, sent to another process.
    pub(crate) fn at(&self, url: &str) -> Self {
        let url = url.to_owned();
        Self {
            url,
            ..self.clone()
        }
    }

    pub(crate) fn is_signed_in(&self) -> bool {
        let page = self.get("/");
        assert!(page.status == 200 || page.location() == "/sign-in");
        page.status == 200
    }

    pub(crate) fn get(&self, path: &str) -> Page {
        self.ask(&format!("GET {path}"), "")
    }

    pub(crate) fn post(&self, path: &str, fields: &str) -> Page {
        let form = format!("form_token={}&{fields}", self.form_token);
        self.ask(&format!("POST {path}"), &form)
    }

    /// Sends a request, and leaves its answer unread.
    pub(crate) fn send(&self, request: &str, body: &str) -> TcpStream {
        let (cookie, length) = (&self.cookie, body.len());
        let request = format!(
            "{request} HTTP/1.0\r\nHost: localhost\r\nCookie: {cookie}\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        connect(&self.url, request.as_bytes())
    }

    fn ask(&self, request: &str, body: &str) -> Page {
        let answer = io::read_to_string(self.send(request, body)).unwrap();
        let (head, text) = answer.split_once("\r\n\r\n").unwrap();
        Page {
            status: head[9..12].parse().unwrap(),
            head: head.to_owned(),
            text: text.to_owned(),
        }
    }
}
