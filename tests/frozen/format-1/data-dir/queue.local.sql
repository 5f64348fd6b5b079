BEGIN TRANSACTION;
CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        group_id TEXT NOT NULL,
        body TEXT NOT NULL,
        attributes TEXT NOT NULL,
        sent_at INTEGER NOT NULL,
        failures INTEGER NOT NULL DEFAULT 0,
        retry_at INTEGER NOT NULL DEFAULT 0
    );
INSERT INTO "messages" VALUES(2,'752c4070863958b1df1777b737f6f46d6704c9d8957536955df5cae5f8a16f57','{"event": "interaction.review", "location_id": "7001", "data": {"interaction": {"id": "a2", "rating": 4, "content": "Still queued.", "date": "2026-03-02T10:00:00Z"}}}','{"body_encoding":"utf8","format":"1","received_at_ms":"1798241078127"}',1798241078127,1,1798241079241);
CREATE TABLE recent (id TEXT PRIMARY KEY, sent_at INTEGER NOT NULL);
INSERT INTO "recent" VALUES('77babfe00924e2794a8f4a7ee92af5b74cb7e22af4763f2fb109df24c5291589',1798241076305);
INSERT INTO "recent" VALUES('752c4070863958b1df1777b737f6f46d6704c9d8957536955df5cae5f8a16f57',1798241078127);
CREATE INDEX messages_by_group ON messages (group_id, id);
CREATE INDEX recent_by_time ON recent (sent_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('messages',2);
COMMIT;
