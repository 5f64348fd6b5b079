//! A client for the HTTP API of a running server.

use http::HeaderMap;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::support::{Running, Sandbox};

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
