BEGIN TRANSACTION;
CREATE TABLE _config (
                key TEXT PRIMARY KEY,
                value TEXT NOT NULL
            );
INSERT INTO "_config" VALUES('schema_version','11');
CREATE TABLE _stream_records (
                id INTEGER PRIMARY KEY AUTOINCREMENT,
                table_name TEXT NOT NULL,
                event_name TEXT NOT NULL,
                keys_json TEXT NOT NULL,
                new_image TEXT,
                old_image TEXT,
                sequence_number TEXT NOT NULL,
                shard_id TEXT NOT NULL,
                created_at INTEGER NOT NULL,
                user_identity TEXT,
                event_id TEXT
            );
CREATE TABLE _tables (
                table_name TEXT PRIMARY KEY,
                key_schema TEXT NOT NULL,
                attribute_definitions TEXT NOT NULL,
                gsi_definitions TEXT,
                lsi_definitions TEXT,
                stream_enabled INTEGER DEFAULT 0,
                stream_view_type TEXT,
                stream_label TEXT,
                ttl_attribute TEXT,
                ttl_enabled INTEGER DEFAULT 0,
                created_at INTEGER NOT NULL,
                table_status TEXT NOT NULL DEFAULT 'ACTIVE',
                billing_mode TEXT DEFAULT 'PAY_PER_REQUEST',
                provisioned_throughput TEXT,
                tags TEXT,
                sse_specification TEXT,
                table_class TEXT,
                deletion_protection_enabled INTEGER DEFAULT 0,
                on_demand_throughput TEXT,
                table_id TEXT,
                vector_index_definitions TEXT
            );
INSERT INTO "_tables" VALUES('records','[{"AttributeName":"pk","KeyType":"HASH"},{"AttributeName":"sk","KeyType":"RANGE"}]','[{"AttributeName":"location_pk","AttributeType":"S"},{"AttributeName":"location_sk","AttributeType":"S"},{"AttributeName":"newest_pk","AttributeType":"S"},{"AttributeName":"pk","AttributeType":"S"},{"AttributeName":"sk","AttributeType":"S"},{"AttributeName":"work_pk","AttributeType":"S"},{"AttributeName":"work_sk","AttributeType":"S"}]','[{"IndexName":"by_location","KeySchema":[{"AttributeName":"location_pk","KeyType":"HASH"},{"AttributeName":"location_sk","KeyType":"RANGE"}],"Projection":{"ProjectionType":"INCLUDE","NonKeyAttributes":["kind","id","location_id","deleted","state"]}},{"IndexName":"newest","KeySchema":[{"AttributeName":"newest_pk","KeyType":"HASH"},{"AttributeName":"location_sk","KeyType":"RANGE"}],"Projection":{"ProjectionType":"KEYS_ONLY"}},{"IndexName":"work","KeySchema":[{"AttributeName":"work_pk","KeyType":"HASH"},{"AttributeName":"work_sk","KeyType":"RANGE"}],"Projection":{"ProjectionType":"KEYS_ONLY"}}]',NULL,0,NULL,NULL,NULL,0,1798241075,'ACTIVE','PAY_PER_REQUEST',NULL,NULL,NULL,NULL,0,NULL,'8d837ed5-0cba-49e9-bee8-b501c7be7265',NULL);
INSERT INTO "_tables" VALUES('log','[{"AttributeName":"pk","KeyType":"HASH"},{"AttributeName":"sk","KeyType":"RANGE"}]','[{"AttributeName":"pk","AttributeType":"S"},{"AttributeName":"sk","AttributeType":"S"}]',NULL,NULL,1,'NEW_IMAGE','1798241075.604547500','expires_at',1,1798241075,'ACTIVE','PAY_PER_REQUEST',NULL,NULL,NULL,NULL,0,NULL,'c7b600f7-5703-4042-b10e-b785c609f999',NULL);
INSERT INTO "_tables" VALUES('control','[{"AttributeName":"pk","KeyType":"HASH"},{"AttributeName":"sk","KeyType":"RANGE"}]','[{"AttributeName":"pk","AttributeType":"S"},{"AttributeName":"sk","AttributeType":"S"}]',NULL,NULL,0,NULL,NULL,'expires_at',1,1798241075,'ACTIVE','PAY_PER_REQUEST',NULL,NULL,NULL,NULL,0,NULL,'efa6852c-40bd-4812-b75a-ec86f9f4722b',NULL);
CREATE TABLE "control" (
                pk TEXT NOT NULL,
                sk TEXT NOT NULL DEFAULT '',
                item_json TEXT NOT NULL,
                item_size INTEGER NOT NULL,
                cached_at REAL,
                hash_prefix TEXT NOT NULL DEFAULT '',
                PRIMARY KEY (pk, sk)
            );
INSERT INTO "control" VALUES('S:local#document','S:health','{"format":{"N":"1"},"revision":{"N":"7"},"body":{"S":"{\"key_fingerprint\":null,\"key_rejected_at\":null,\"keyed_since\":null,\"last_run_at\":\"2026-12-25T23:24:38.416Z\",\"leased_until\":\"1970-01-01T00:00:00.000Z\",\"quirks\":{},\"quirks_expire_at\":\"2027-01-01T23:24:35.699Z\",\"settings\":{\"account\":\"local\",\"api_lag_seconds\":0,\"budget_share\":0.5,\"families\":[\"locations\",\"listings\",\"connections\",\"reviews\",\"local_posts\",\"review_stats\",\"social\"]},\"turn\":0}"},"sk":{"S":"health"},"pk":{"S":"local#document"}}',430,NULL,'8badd5');
CREATE TABLE "log" (
                pk TEXT NOT NULL,
                sk TEXT NOT NULL DEFAULT '',
                item_json TEXT NOT NULL,
                item_size INTEGER NOT NULL,
                cached_at REAL,
                hash_prefix TEXT NOT NULL DEFAULT '',
                PRIMARY KEY (pk, sk)
            );
INSERT INTO "log" VALUES('S:local#change','S:2026-12-25T23:24:36.320Z_review_a1_1','{"location_name":{"NULL":true},"sk":{"S":"2026-12-25T23:24:36.320Z_review_a1_1"},"format":{"N":"1"},"id":{"S":"a1"},"deleted":{"BOOL":false},"kind":{"S":"review"},"after":{"M":{"rating":{"N":"4"},"content":{"S":"Applied."},"date":{"S":"2026-03-01T10:00:00Z"}}},"location_id":{"S":"7001"},"account":{"S":"local"},"events":{"L":[{"S":"interaction.review"}]},"pk":{"S":"local#change"},"before":{"NULL":true},"version":{"N":"1"},"changed":{"L":[{"S":"content"},{"S":"date"},{"S":"rating"}]},"origin":{"S":"webhook"},"expires_at":{"N":"1800833076"},"changed_at":{"S":"2026-12-25T23:24:36.320Z"},"action":{"S":"created"}}',331,NULL,'856883');
INSERT INTO "log" VALUES('S:local#delivery','S:2026-12-25T23:24:36.304Z_77babfe00924e2794a8f4a7ee92af5b74cb7e22af4763f2fb109df24c5291589','{"cause":{"NULL":true},"records":{"L":[{"M":{"id":{"S":"a1"},"kind":{"S":"review"}}}]},"event":{"S":"interaction.review"},"format":{"N":"1"},"pk":{"S":"local#delivery"},"outcome":{"S":"applied"},"body_encoding":{"S":"utf8"},"location_id":{"S":"7001"},"id":{"S":"2026-12-25T23:24:36.304Z_77babfe00924e2794a8f4a7ee92af5b74cb7e22af4763f2fb109df24c5291589"},"account":{"S":"local"},"expires_at":{"N":"1800833076"},"body":{"S":"{\"event\": \"interaction.review\", \"location_id\": \"7001\", \"data\": {\"interaction\": {\"id\": \"a1\", \"rating\": 4, \"content\": \"Applied.\", \"date\": \"2026-03-01T10:00:00Z\"}}}"},"sk":{"S":"2026-12-25T23:24:36.304Z_77babfe00924e2794a8f4a7ee92af5b74cb7e22af4763f2fb109df24c5291589"},"received_at":{"S":"2026-12-25T23:24:36.304Z"}}',539,NULL,'b0c494');
CREATE TABLE "records" (
                pk TEXT NOT NULL,
                sk TEXT NOT NULL DEFAULT '',
                item_json TEXT NOT NULL,
                item_size INTEGER NOT NULL,
                cached_at REAL,
                hash_prefix TEXT NOT NULL DEFAULT '',
                PRIMARY KEY (pk, sk)
            );
INSERT INTO "records" VALUES('S:local#review','S:a1','{"version":{"N":"1"},"format":{"N":"1"},"sk":{"S":"a1"},"state":{"M":{"rating":{"N":"4"},"date":{"S":"2026-03-01T10:00:00Z"},"content":{"S":"Applied."}}},"pk":{"S":"local#review"},"deleted":{"BOOL":false},"updated_at":{"S":"2026-12-25T23:24:36.320Z"},"location_pk":{"S":"local#7001"},"notes":{"M":{"interaction.review":{"M":{"event":{"S":"interaction.review"},"location_id":{"S":"7001"},"data":{"M":{"interaction":{"M":{"date":{"S":"2026-03-01T10:00:00Z"},"id":{"S":"a1"},"content":{"S":"Applied."},"rating":{"N":"4"}}}}}}}}},"newest_pk":{"S":"local#review"},"kind":{"S":"review"},"id":{"S":"a1"},"account":{"S":"local"},"work_pk":{"S":"local#pending"},"location_id":{"S":"7001"},"location_sk":{"S":"review#2026-03-01T10:00:00Z#a1"},"tracking":{"M":{"pending":{"M":{"settle":{"S":"2026-12-25T23:25:41.304Z"},"ready":{"S":"2026-12-25T23:24:36.304Z"},"due":{"S":"2026-12-25T23:24:36.305Z"},"events":{"L":[{"S":"interaction.review"}]},"failures":{"N":"0"}}},"noted_at":{"M":{"interaction.review":{"S":"2026-12-25T23:24:36.304Z"}}},"claimed_at":{"S":"2026-12-25T23:24:36.304Z"}}},"revision":{"N":"1"},"work_sk":{"S":"2026-12-25T23:24:36.305Z"}}',708,NULL,'de4e91');
CREATE TABLE "records::gsi::by_location" (
                gsi_pk TEXT NOT NULL,
                gsi_sk TEXT NOT NULL DEFAULT '',
                table_pk TEXT NOT NULL,
                table_sk TEXT NOT NULL DEFAULT '',
                item_json TEXT NOT NULL,
                PRIMARY KEY (gsi_pk, gsi_sk, table_pk, table_sk)
            );
INSERT INTO "records::gsi::by_location" VALUES('S:local#7001','S:review#2026-03-01T10:00:00Z#a1','S:local#review','S:a1','{"location_pk":{"S":"local#7001"},"sk":{"S":"a1"},"pk":{"S":"local#review"},"state":{"M":{"rating":{"N":"4"},"date":{"S":"2026-03-01T10:00:00Z"},"content":{"S":"Applied."}}},"id":{"S":"a1"},"deleted":{"BOOL":false},"location_sk":{"S":"review#2026-03-01T10:00:00Z#a1"},"location_id":{"S":"7001"},"kind":{"S":"review"}}');
CREATE TABLE "records::gsi::newest" (
                gsi_pk TEXT NOT NULL,
                gsi_sk TEXT NOT NULL DEFAULT '',
                table_pk TEXT NOT NULL,
                table_sk TEXT NOT NULL DEFAULT '',
                item_json TEXT NOT NULL,
                PRIMARY KEY (gsi_pk, gsi_sk, table_pk, table_sk)
            );
INSERT INTO "records::gsi::newest" VALUES('S:local#review','S:review#2026-03-01T10:00:00Z#a1','S:local#review','S:a1','{"newest_pk":{"S":"local#review"},"sk":{"S":"a1"},"location_sk":{"S":"review#2026-03-01T10:00:00Z#a1"},"pk":{"S":"local#review"}}');
CREATE TABLE "records::gsi::work" (
                gsi_pk TEXT NOT NULL,
                gsi_sk TEXT NOT NULL DEFAULT '',
                table_pk TEXT NOT NULL,
                table_sk TEXT NOT NULL DEFAULT '',
                item_json TEXT NOT NULL,
                PRIMARY KEY (gsi_pk, gsi_sk, table_pk, table_sk)
            );
INSERT INTO "records::gsi::work" VALUES('S:local#pending','S:2026-12-25T23:24:36.305Z','S:local#review','S:a1','{"sk":{"S":"a1"},"pk":{"S":"local#review"},"work_pk":{"S":"local#pending"},"work_sk":{"S":"2026-12-25T23:24:36.305Z"}}');
CREATE INDEX stream_order
         ON _stream_records (table_name, CAST(sequence_number AS INTEGER));
CREATE INDEX "records::gsi::by_location::base_key" ON "records::gsi::by_location" (table_pk, table_sk);
CREATE INDEX "records::gsi::newest::base_key" ON "records::gsi::newest" (table_pk, table_sk);
CREATE INDEX "records::gsi::work::base_key" ON "records::gsi::work" (table_pk, table_sk);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('_stream_records',2);
COMMIT;
