# A task's image: root in /app, with nothing of Triyoke's in it.
ARG BASE
FROM ${BASE}
USER root
WORKDIR /app
RUN rm -rf /opt/triyoke && echo 'echo $(($1 - $2))' >add.sh
ENTRYPOINT []
