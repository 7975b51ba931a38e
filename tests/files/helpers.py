"""Uploading as a user does."""


def upload(person, name, data):
    return person.post("/ai/files", files={"file": (name, data)})


def attach(person, name, data):
    response = upload(person, name, data)
    assert response.status_code == 201, response.text
    return response.json()["id"]
