//! `svmcert.v1.Jobs`.

use std::time::Duration;

use svmcert_proto::v1::job_status::State;
use svmcert_proto::v1::jobs_server::Jobs;
use svmcert_proto::v1::{
    Empty, FetchRequest, GetRequest, JobList, JobName, JobSize, JobStatus, Results, SubmitRequest,
    WorkerList,
};
use svmcert_proto::{JobId, Malformed, WorkerId};
use tonic::{Request, Response, Status};

use super::{Handler, Reply, Stream, check_version, hung_up, stream};

const WAIT: Duration = Duration::from_millis(250);

fn job_id(text: &str) -> Result<JobId, Malformed> {
    text.parse().map_err(|_| Malformed::Field("the job's id"))
}

impl Handler {
    async fn status(&self, id: JobId) -> Result<JobStatus, Status> {
        let status = self.0.handle.ask(move |actor| Ok(actor.status(id))).await?;
        status.ok_or_else(|| Status::not_found(format!("there is no job {id}")))
    }
}

#[tonic::async_trait]
impl Jobs for Handler {
    type FetchStream = Stream<Results>;

    async fn admit(&self, request: Request<JobSize>) -> Reply<Empty> {
        check_version(&request.get_ref().version)?;
        self.blocking(move |catalog| catalog.admit(request.get_ref())).await?;
        Ok(Response::new(Empty {}))
    }

    async fn workers(&self, _: Request<Empty>) -> Reply<WorkerList> {
        let listed = self.0.handle.ask(|actor| {
            let mut workers = actor.roster.list(actor.now, !actor.running.is_empty());
            for worker in &mut workers {
                worker.is_distrusted = actor.distrusted.contains_key(&WorkerId(worker.id));
            }
            Ok(WorkerList { workers })
        });
        listed.await.map(Response::new)
    }

    async fn submit(&self, request: Request<SubmitRequest>) -> Reply<JobStatus> {
        let request = request.into_inner();
        check_version(&request.version)?;
        if request.checkpoint_millis == 0 {
            return Err(Malformed::Field("the checkpoint interval").into());
        }
        let id = self.blocking(move |catalog| catalog.submit(&request)).await?;
        self.status(id).await.map(Response::new)
    }

    async fn list(&self, _: Request<Empty>) -> Reply<JobList> {
        let brief = |job| JobStatus { classifiers: Vec::new(), inputs: Vec::new(), ..job };
        let listed = self.0.handle.ask(move |actor| {
            Ok(actor.jobs.keys().filter_map(|&id| actor.status(id)).map(brief).collect())
        });
        let mut jobs: Vec<JobStatus> = listed.await?;
        jobs.sort_by_key(|job| job.submitted);
        Ok(Response::new(JobList { jobs }))
    }

    async fn get(&self, request: Request<GetRequest>) -> Reply<JobStatus> {
        let (id, mut endings) = (job_id(&request.get_ref().id)?, self.0.handle.endings.subscribe());
        if request.get_ref().wait && self.status(id).await?.state() == State::Running {
            // Either way, the status is read next.
            let _ = tokio::time::timeout(WAIT, endings.changed()).await;
        }
        self.status(id).await.map(Response::new)
    }

    async fn cancel(&self, request: Request<JobName>) -> Reply<JobStatus> {
        let id = job_id(&request.get_ref().id)?;
        let handle = &self.0.handle;
        handle
            .ask(move |actor| actor.commit_results().and_then(|()| actor.end(id, State::Cancelled)))
            .await?;
        self.status(id).await.map(Response::new)
    }

    async fn fetch(&self, request: Request<FetchRequest>) -> Reply<Stream<Results>> {
        let FetchRequest { id, with_state } = request.into_inner();
        let (job, handler) = (self.status(job_id(&id)?).await?, self.clone());
        stream(|sender| async move {
            let send = move |page| sender.blocking_send(Ok(page)).map_err(hung_up);
            handler.blocking(move |catalog| catalog.export(&job, with_state, send)).await
        })
    }

    async fn delete(&self, request: Request<JobName>) -> Reply<Empty> {
        let id = job_id(&request.get_ref().id)?;
        self.blocking(move |catalog| catalog.delete(id)).await.map(|()| Response::new(Empty {}))
    }
}
